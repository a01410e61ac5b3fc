#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/log/database.h"

// The container of every file that graphstep records: numbered chunks with checksums, and blobs that are
// found by their hash. docs/capture-format.md describes it. All failures are `InputError`s.
namespace graphstep {

/// The only one that is written. Earlier ones hold blobs in the same way, but tables in place of chunks.
inline constexpr int newest_format_version = 4;

class LogReader;

enum class ChunkKind {
    rows,     ///< a part of a `ChunkedVector`
    capture,  ///< a `Capture` and its `Statistics`
    events,
};

/// Only ever appends. After each commit the file is whole, whatever happens to the writer. A failure undoes
/// all since the last commit, and the writer can go on from there.
class LogWriter {
public:
    /// `path` is an empty file, or a log to add to.
    explicit LogWriter(const std::filesystem::path& path);

    /// Returns the key to read the bytes by. Equal contents are stored once.
    std::string add_blob(std::string_view bytes);
    /// Copies one as it is, without holding all of it in memory.
    void copy_blob(LogReader& source, const std::string& key);
    /// Returns the chunk's number. Equal rows are stored once.
    std::int64_t add_chunk(ChunkKind kind, std::string_view bytes);
    void commit();

private:
    template <typename Action>
    auto writing(const Action& action);
    void load_index();
    void add_blob_part(const std::string& key, std::int64_t part, std::string_view bytes);

    Database database_;
    bool is_in_transaction_ = false;
    bool has_index_ = false;
    std::int64_t last_chunk_ = 0;
    std::int64_t last_checksum_ = 0;
    std::int64_t uncommitted_bytes_ = 0;
    std::unordered_map<std::uint64_t, std::int64_t> rows_by_hash_;
};

/// Reads the log as it was when it was opened, even while it grows. It checks all that it reads.
class LogReader {
public:
    /// Undoes a commit that a killed writer left unfinished.
    explicit LogReader(const std::filesystem::path& path);

    const std::filesystem::path& path() const { return path_; }
    int format_version() const { return format_version_; }
    /// They are numbered from 1.
    std::int64_t chunk_count() const { return last_chunk_; }
    ChunkKind kind_of_chunk(std::int64_t number);
    std::string read_chunk(std::int64_t number, ChunkKind kind);

    /// 0 if there is none. An empty blob is not stored.
    std::int64_t blob_size(const std::string& key);
    bool has_blob(const std::string& key);
    /// `destination` must have the blob's size.
    void read_blob(const std::string& key, std::span<char> destination);
    /// Throws after the last part, if they do not match the key.
    void read_blob_parts(const std::string& key, const std::function<void(std::string_view part)>& take);

    /// Runs `action`, and says of any failure that the file is damaged.
    void reading(const std::function<void(Database&)>& action);

private:
    std::filesystem::path path_;
    Database database_;
    int format_version_ = 0;
    std::int64_t last_chunk_ = 0;
    std::int64_t last_checksum_ = 0;
};

bool has_log_header(const std::filesystem::path& path);

}  // namespace graphstep
