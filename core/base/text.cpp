#include "core/base/text.h"

#include <nlohmann/json.hpp>
#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

namespace graphstep {
namespace {

std::string scaled_text(double value, std::span<const std::string_view> units) {
    std::size_t unit = 0;
    for (; std::abs(value) >= 999.5 && unit + 1 < units.size(); ++unit) {
        value /= 1000;
    }
    const double size = std::abs(value);
    const int decimals = unit == 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    return fmt::format("{:.{}f} {}", value, decimals, units[unit]);
}

template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
    Number value = 0;
    const char* end = std::to_address(text.end());
    const auto result = std::from_chars(std::to_address(text.begin()), end, value);
    return result.ec == std::errc() && result.ptr == end ? std::optional(value) : std::nullopt;
}

}  // namespace

std::string duration_text(double nanoseconds) {
    constexpr std::array<std::string_view, 4> units{"ns", "µs", "ms", "s"};
    return scaled_text(nanoseconds, units);
}

std::string bytes_text(std::int64_t bytes) {
    constexpr std::array<std::string_view, 5> units{"B", "kB", "MB", "GB", "TB"};
    return scaled_text(static_cast<double>(bytes), units);
}

std::string grouped_digits(std::int64_t count) {
    std::string digits = std::to_string(count);
    for (auto position = std::ssize(digits) - 3; position > (count < 0 ? 1 : 0); position -= 3) {
        digits.insert(position, 1, ',');
    }
    return digits;
}

std::string shifted_decimal(std::int64_t number, int places) {
    std::string text = fmt::format("{:0{}}", number, places + (number < 0 ? 2 : 1));
    text.insert(text.end() - places, '.');
    text.erase(text.find_last_not_of('0') + 1);
    return text.substr(0, text.size() - (text.ends_with('.') ? 1 : 0));
}

std::string count_text(std::int64_t count, std::string_view noun, std::string_view plural) {
    const std::string digits = grouped_digits(count);
    if (count == 1) {
        return fmt::format("1 {}", noun);
    }
    return plural.empty() ? fmt::format("{} {}s", digits, noun) : fmt::format("{} {}", digits, plural);
}

std::string shape_text(std::span<const std::int64_t> sizes) {
    return sizes.empty() ? "scalar" : fmt::format("{}", fmt::join(sizes, "×"));
}

std::string printable(std::string_view text) {
    std::string result;
    for (const char character : text) {
        const auto code = static_cast<unsigned char>(character);
        if ((code < 0x20 && character != '\n' && character != '\t') || code == 0x7f) {
            result += fmt::format("\\x{:02x}", code);
        } else {
            result += character;
        }
    }
    return result;
}

std::string valid_utf8(std::string_view bytes) {
    return nlohmann::json::parse(
        nlohmann::json(bytes).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

std::string one_line(std::string_view bytes) {
    std::string line = printable(bytes);
    std::ranges::replace_if(line, [](char character) { return character == '\n' || character == '\t'; }, ' ');
    return std::ranges::all_of(line, [](char character) { return (character & 0x80) == 0; })
               ? line
               : valid_utf8(line);
}

std::string lowercase(std::string text) {
    std::ranges::transform(text, text.begin(), [](unsigned char code) { return std::tolower(code); });
    return text;
}

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view space = " \t\r\n";
    const auto first = text.find_first_not_of(space);
    return first == std::string_view::npos ? ""
                                           : text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
    return parse_number<std::int64_t>(text);
}

std::optional<double> parse_real(std::string_view text) {
    return parse_number<double>(text.substr(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0));
}

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
    std::vector<std::string_view> parts;
    for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos;
         text.remove_prefix(end + separator.size())) {
        parts.push_back(trimmed(text.substr(0, end)));
    }
    parts.push_back(trimmed(text));
    return parts;
}

std::string shell_word(std::string_view text) {
    if (!text.empty() && std::ranges::all_of(text, [](unsigned char letter) {
            return std::isalnum(letter) != 0 ||
                   std::string_view("@+:,./_-").find(static_cast<char>(letter)) != std::string_view::npos;
        })) {
        return std::string(text);
    }
    std::string word = "'";
    for (const char letter : text) {
        word += letter == '\'' || letter == '\\' || letter == '!' ? fmt::format("'\\{}'", letter)
                                                                  : std::string(1, letter);
    }
    return word + "'";
}

std::string index_text(std::span<const std::int64_t> index) {
    return fmt::format("[{}]", fmt::join(index, ", "));
}

std::string series_text(const std::vector<std::string>& items) {
    constexpr std::size_t longest_series = 8;
    std::string text;
    for (std::size_t index = 0; index < std::min(items.size(), longest_series); ++index) {
        text += fmt::format("{}{}",
                            index == 0                  ? ""
                            : index + 1 == items.size() ? " and "
                                                        : ", ",
                            items[index]);
    }
    return items.size() > longest_series ? fmt::format("{} and {} more", text, items.size() - longest_series)
                                         : text;
}

}  // namespace graphstep
