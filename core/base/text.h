#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace graphstep {

/// "840 ns", "12.5 µs", "3.21 ms", "1.50 s".
std::string duration_text(double nanoseconds);
/// "512 B", "97.5 MB", in powers of 1000.
std::string bytes_text(std::int64_t bytes);
/// "1,204"
std::string grouped_digits(std::int64_t count);
/// `number` over ten to the power of `places`, exactly: "1.5" for 1500 and 3.
std::string shifted_decimal(std::int64_t number, int places);
/// "1 op", "1,204 ops". The plural defaults to the noun and an "s".
std::string count_text(std::int64_t count, std::string_view noun, std::string_view plural = {});
/// "5, 7 and 5". A long one ends in "and 3 more".
std::string series_text(const std::vector<std::string>& items);
/// "1×3×224×224", or "scalar".
std::string shape_text(std::span<const std::int64_t> sizes);
/// Replaces control characters other than tab and newline, so that a name cannot steer a terminal.
std::string printable(std::string_view text);
/// With U+FFFD for the bytes that are not UTF-8.
std::string valid_utf8(std::string_view bytes);
/// Printable UTF-8, with spaces for tabs and newlines.
std::string one_line(std::string_view bytes);
std::string lowercase(std::string text);
std::string_view trimmed(std::string_view text);
/// The whole of `text` as a decimal integer.
std::optional<std::int64_t> parse_integer(std::string_view text);
/// The whole of `text` as a number, which may be "nan" or "inf" and may have a sign.
std::optional<double> parse_real(std::string_view text);
/// The trimmed parts between the separators. There is always at least one.
std::vector<std::string_view> split(std::string_view text, std::string_view separator);
/// One word to sh, csh and fish alike, any of which may be a login shell.
std::string shell_word(std::string_view text);
/// "[0, 3, 12]"
std::string index_text(std::span<const std::int64_t> index);

}  // namespace graphstep
