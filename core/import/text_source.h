#pragma once

#include <iconv.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's

namespace graphstep {

/// Is told what part of the work is done, from 0 to 1, and may throw to cancel it.
using ImportProgress = std::function<void(double)>;

/// Reads a file's text as UTF-8, whether it is gzipped or not, and whichever byte-order mark it has.
/// Throws `InputError` on damage and past the limits.
class TextSource {
public:
    static constexpr std::int64_t most_bytes = 32'000'000'000;
    /// Real traces expand 5 to 30 times.
    static constexpr std::int64_t largest_expansion = 300;

    explicit TextSource(const std::filesystem::path& path);

    /// Appends about `bytes` more. False at the end.
    bool append_to(std::string& text, std::size_t bytes);
    double progress() const;
    /// The gzip stream stopped before its end.
    bool cut_short() const { return cut_short_; }
    const std::string& name() const { return name_; }

private:
    void read_raw(std::string& bytes, std::size_t most);

    std::string name_;
    std::int64_t file_bytes_;
    std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
    std::unique_ptr<void, int (*)(iconv_t)> from_utf16_{nullptr, &iconv_close};
    /// Read, but not yet handed on.
    std::string held_;
    std::int64_t expanded_bytes_ = 0;
    bool cut_short_ = false;
};

enum class FileKind { capture, trace, graph_dump, memory_snapshot };

/// Whether it begins as an SQLite file does. Throws `InputError` if it cannot be read.
bool is_database(const std::filesystem::path& path);

/// By the first bytes, never by the name. Throws `InputError` for anything else.
FileKind kind_of_file(const std::filesystem::path& path);
/// Its name without such endings as .pt.trace.json.gz.
std::string title_of_file(const std::filesystem::path& path);

}  // namespace graphstep
