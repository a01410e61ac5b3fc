#include "core/import/text_source.h"

#include <zlib-ng.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/import/nsight_tables.h"
#include "core/log/log_file.h"

namespace graphstep {
namespace {

/// Anything may expand to this much.
constexpr std::int64_t free_expansion_bytes = 32'000'000;

std::int64_t readable_size(const std::filesystem::path& path) {
    open_for_reading(path);
    return static_cast<std::int64_t>(std::filesystem::file_size(path));
}

std::string path_argument(const std::filesystem::path& path) {
    return shell_word((path.string().starts_with('-') ? "./" : "") + path.string());
}

std::string advice_for(std::string_view start) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 7> known{{
        {"PK\x03\x04", "it is a zip archive; unpack it first"},
        {"\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it first"},
        {"\xfd"
         "7zXZ",
         "it is compressed with xz; unpack it first"},
        {"BZh", "it is compressed with bzip2; unpack it first"},
        {"\x1f\x8b", "it is gzipped twice; unpack it once"},
        {"SQLite format 3", "it is a gzipped database; unpack it first"},
        {"version https://git-lfs", "it is a Git LFS pointer; fetch the file with git lfs pull"},
    }};
    for (const auto& [magic, advice] : known) {
        if (start.starts_with(magic)) {
            return std::string(advice);
        }
    }
    constexpr std::size_t quoted = 24;
    const auto is_binary = [](unsigned char byte) { return byte < ' ' && std::isspace(byte) == 0; };
    const std::string_view line = start.substr(0, start.find_first_of("\r\n"));
    // A character may be cut in two at the end of what is quoted.
    const std::string text = valid_utf8(line.substr(0, quoted));
    if (std::ranges::any_of(start.substr(0, 1024), is_binary) || text.find("\uFFFD") < quoted - 3) {
        return "it is binary, or text in an unknown encoding";
    }
    return fmt::format("it begins with \"{}\" at line 1", text);
}

}  // namespace

TextSource::TextSource(const std::filesystem::path& path)
    : name_(path), file_bytes_(readable_size(path)), file_(zng_gzopen(path.c_str(), "rbe"), &zng_gzclose) {
    if (!file_) {
        throw InputError("cannot read {}: {}", name_, std::strerror(errno));
    }
    if (file_bytes_ > most_bytes) {
        throw InputError("{} has {}, and the limit is {}", name_, bytes_text(file_bytes_),
                         bytes_text(most_bytes));
    }
    read_raw(held_, 4);
    if (held_.starts_with("\xef\xbb\xbf")) {
        held_.erase(0, 3);
    } else if (held_.starts_with("\xff\xfe") || held_.starts_with("\xfe\xff")) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if (reinterpret_cast<std::intptr_t>(converter) == -1) {
            throw InputError("{} is UTF-16, which this system cannot convert; save it as UTF-8", name_);
        }
        from_utf16_.reset(converter);
    }
}

void TextSource::read_raw(std::string& bytes, std::size_t most) {
    const std::size_t before = bytes.size();
    bytes.resize(before + most);
    const int count = zng_gzread(file_.get(), bytes.data() + before, most);
    int status = Z_OK;
    const std::string_view problem = zng_gzerror(file_.get(), &status);
    if (status != Z_OK && status != Z_BUF_ERROR) {
        throw InputError("{} is damaged before byte {} of the file: {}", name_, zng_gzoffset(file_.get()),
                         trimmed(problem.substr(problem.rfind(':') + 1)));
    }
    cut_short_ = cut_short_ || status == Z_BUF_ERROR;
    bytes.resize(before + std::max(count, 0));
    expanded_bytes_ += std::max(count, 0);
    if (expanded_bytes_ > most_bytes) {
        throw InputError("{} expands to more than the limit of {}", name_, bytes_text(most_bytes));
    }
    if (expanded_bytes_ > free_expansion_bytes + largest_expansion * zng_gzoffset(file_.get())) {
        throw InputError(
            "{} expands more than {} times, which is the limit; unpack it yourself if it is sound", name_,
            largest_expansion);
    }
}

bool TextSource::append_to(std::string& text, std::size_t bytes) {
    const std::size_t before = text.size();
    if (!from_utf16_) {
        text += std::exchange(held_, {});
        read_raw(text, bytes);
        return text.size() > before;
    }
    read_raw(held_, bytes);
    text.resize(before + 2 * held_.size());
    char* from = held_.data();
    char* to = text.data() + before;
    std::size_t unread = held_.size();
    std::size_t room = text.size() - before;
    if (iconv(from_utf16_.get(), &from, &unread, &to, &room) == static_cast<std::size_t>(-1) &&
        errno == EILSEQ) {
        throw InputError("{} is not valid UTF-16 at byte {}", name_,
                         expanded_bytes_ - std::ssize(held_) + (from - held_.data()));
    }
    held_.erase(0, held_.size() - unread);
    text.resize(text.size() - room);
    return text.size() > before;
}

double TextSource::progress() const {
    return static_cast<double>(zng_gzoffset(file_.get())) /
           static_cast<double>(std::max<std::int64_t>(file_bytes_, 1));
}

bool is_database(const std::filesystem::path& path) {
    std::string start(15, '\0');
    return open_for_reading(path).read(start.data(), std::ssize(start)) && start == "SQLite format 3";
}

FileKind kind_of_file(const std::filesystem::path& path) {
    if (is_database(path)) {
        return !has_log_header(path) && is_nsight_export(path) ? FileKind::trace : FileKind::capture;
    }
    std::string start;
    TextSource source(path);
    while (source.append_to(start, 1 << 16) && trimmed(start).empty()) {
        start.clear();
    }
    const std::string_view text = trimmed(start);
    if (text.starts_with('{') || text.starts_with('[')) {
        return FileKind::trace;
    }
    if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) {
        return FileKind::memory_snapshot;
    }
    if (text.starts_with("NVIDIA Tegra Profiler Report") || path.extension() == ".nsys-rep" ||
        path.extension() == ".qdrep") {
        throw InputError(
            "{} is a report that only Nsight Systems can read. Convert it, and open the result: nsys export "
            "--type sqlite --output {} {}",
            path.string(), path_argument(std::filesystem::path(path).replace_extension(".sqlite")),
            path_argument(path));
    }
    const bool may_be_commented =
        text.starts_with('/') || text.starts_with('#') || text.starts_with("strict");
    if (text.starts_with("digraph") || (may_be_commented && text.find("digraph") != std::string_view::npos)) {
        return FileKind::graph_dump;
    }
    throw InputError("{} is not a graphstep capture, a trace, a memory snapshot or a CUDA graph dump: {}",
                     path.string(),
                     !text.empty()        ? advice_for(text)
                     : source.cut_short() ? "it is cut short before any text"
                                          : "it is empty");
}

std::string title_of_file(const std::filesystem::path& path) {
    std::filesystem::path name = path.filename();
    for (const std::string_view ending :
         {".gz", ".json", ".trace", ".pt", ".dot", ".gstep", ".sqlite", ".pickle"}) {
        name = lowercase(name.extension()) == ending ? name.stem() : name;
    }
    return name;
}

}  // namespace graphstep
