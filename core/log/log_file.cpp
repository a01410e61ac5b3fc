#include "core/log/log_file.h"

#include <spdlog/spdlog.h>
#include <xxhash.h>

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/base/files.h"

namespace graphstep {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t application_id = 0x47535450;  // "GSTP"
/// SQLite holds a whole value in memory, and none above 1 GB.
constexpr std::size_t blob_part_bytes = 4 << 20;
/// Readers must wait while a transaction is too large for SQLite's cache.
constexpr std::int64_t most_uncommitted_bytes = 256 << 20;
constexpr std::array<std::string_view, 3> chunk_kind_names{"rows", "capture", "events"};

/// An error that already names its file.
struct DamagedFile : InputError {
    using InputError::InputError;
};

std::string key_of_hash(XXH128_hash_t hash) {
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string blob_key(std::string_view bytes) {
    return key_of_hash(XXH3_128bits(std::to_address(bytes.begin()), bytes.size()));
}

/// A chunk's checksum is this plus its number, so that no chunk can pass for another.
std::uint64_t chunk_hash(ChunkKind kind, std::string_view bytes) {
    return XXH3_64bits_withSeed(std::to_address(bytes.begin()), bytes.size(),
                                static_cast<std::uint64_t>(kind));
}

Database open_for_writing(const fs::path& path) {
    try {
        return {path, Database::Access::write};
    } catch (const DatabaseError& error) {
        throw InputError("cannot write the capture: {}", error.what());
    }
}

Database open_log(const fs::path& path) {
    if (std::error_code missing; fs::exists(journal_of(path), missing)) {
        try {
            // SQLite does this on the first read, but only if it may write.
            Database(path, Database::Access::write).integer("PRAGMA user_version");
        } catch (const DatabaseError& error) {
            spdlog::debug("{} was not rolled back: {}", path.string(), error.what());
        }
    }
    if (!has_log_header(path)) {
        throw InputError("{} is not a graphstep capture{}", path.string(),
                         fs::is_empty(path) ? ": it is empty" : "");
    }
    try {
        return {path, Database::Access::read};
    } catch (const DatabaseError& error) {
        throw InputError("{} is damaged: {}", path.string(), error.what());
    }
}

}  // namespace

bool has_log_header(const fs::path& path) {
    constexpr std::size_t application_id_offset = 68;
    std::array<char, application_id_offset + 4> header{};
    open_for_reading(path).read(header.data(), header.size());
    const std::string_view text(header.data(), header.size());
    return text.starts_with("SQLite format 3") && text.ends_with("GSTP");
}

LogWriter::LogWriter(const fs::path& path) : database_(open_for_writing(path)) {}

template <typename Action>
auto LogWriter::writing(const Action& action) {
    try {
        if (!has_index_) {
            load_index();
        }
        if (!std::exchange(is_in_transaction_, true)) {
            database_.execute("BEGIN");
        }
        return action();
    } catch (const DatabaseError& error) {
        database_.roll_back();
        is_in_transaction_ = has_index_ = false;
        throw InputError("cannot write the capture: {}", error.what());
    }
}

void LogWriter::load_index() {
    // The journal makes a commit safe from a kill. Against a power cut, a file is synced when it is
    // published.
    database_.execute(fmt::format(
        "PRAGMA page_size = 16384; PRAGMA synchronous = OFF; BEGIN;"
        "PRAGMA application_id = {}; PRAGMA user_version = {};"
        "CREATE TABLE IF NOT EXISTS head (chunk INTEGER, checksum INTEGER);"
        "INSERT INTO head SELECT 0, 0 WHERE NOT EXISTS (SELECT * FROM head);"
        "CREATE TABLE IF NOT EXISTS chunks (number INTEGER PRIMARY KEY, kind TEXT, checksum INTEGER, bytes "
        "BLOB);"
        "CREATE TABLE IF NOT EXISTS blobs (key TEXT, part INTEGER, bytes BLOB, PRIMARY KEY (key, part))",
        application_id, newest_format_version));
    is_in_transaction_ = has_index_ = true;
    last_chunk_ = database_.integer("SELECT chunk FROM head");
    last_checksum_ = database_.integer("SELECT checksum FROM head");
    rows_by_hash_.clear();
    for (Statement select(database_, "SELECT checksum, number FROM chunks WHERE kind = 'rows'");
         select.step();) {
        rows_by_hash_.emplace(static_cast<std::uint64_t>(select.integer(0)) - select.integer(1),
                              select.integer(1));
    }
}

void LogWriter::add_blob_part(const std::string& key, std::int64_t part, std::string_view bytes) {
    writing([&] {
        if (Statement select(database_, "SELECT 1 FROM blobs WHERE key = ? AND part = ?");
            !select.bind(key).bind(part).step()) {
            Statement(database_, "INSERT INTO blobs VALUES (?, ?, ?)")
                .bind(key)
                .bind(part)
                .bind_blob(bytes)
                .step();
            uncommitted_bytes_ += std::ssize(bytes);
        }
    });
    if (uncommitted_bytes_ > most_uncommitted_bytes) {
        commit();
    }
}

std::string LogWriter::add_blob(std::string_view bytes) {
    std::string key = blob_key(bytes);
    for (std::int64_t part = 0; part * blob_part_bytes < bytes.size(); ++part) {
        add_blob_part(key, part, bytes.substr(part * blob_part_bytes, blob_part_bytes));
    }
    return key;
}

void LogWriter::copy_blob(LogReader& source, const std::string& key) {
    std::int64_t part = 0;
    source.read_blob_parts(key, [&](std::string_view bytes) { add_blob_part(key, part++, bytes); });
}

std::int64_t LogWriter::add_chunk(ChunkKind kind, std::string_view bytes) {
    return writing([&] {
        const std::uint64_t hash = chunk_hash(kind, bytes);
        if (kind == ChunkKind::rows) {
            if (const auto [known, is_new] = rows_by_hash_.try_emplace(hash, last_chunk_ + 1); !is_new) {
                return known->second;
            }
        }
        last_checksum_ = static_cast<std::int64_t>(hash + ++last_chunk_);
        Statement(database_, "INSERT INTO chunks VALUES (?, ?, ?, ?)")
            .bind(last_chunk_)
            .bind(chunk_kind_names.at(static_cast<int>(kind)))
            .bind(last_checksum_)
            .bind_blob(bytes)
            .step();
        return last_chunk_;
    });
}

void LogWriter::commit() {
    writing([&] {
        database_.execute(
            fmt::format("UPDATE head SET chunk = {}, checksum = {}; COMMIT", last_chunk_, last_checksum_));
        is_in_transaction_ = false;
        uncommitted_bytes_ = 0;
    });
}

LogReader::LogReader(const fs::path& path) : path_(path), database_(open_log(path)) {
    reading([&](Database& database) {
        const std::int64_t bytes =
            database.integer("PRAGMA page_count") * database.integer("PRAGMA page_size");
        if (bytes > static_cast<std::int64_t>(fs::file_size(path_))) {
            throw DatabaseError("it has been cut short");
        }
        format_version_ = static_cast<int>(database.integer("PRAGMA user_version"));
    });
    if (format_version_ < 1 || format_version_ > newest_format_version) {
        throw InputError(
            "{} has format version {}, and this graphstep reads up to {}; it needs a newer graphstep",
            path.string(), format_version_, newest_format_version);
    }
    if (format_version_ == newest_format_version) {
        reading([&](Database& database) {
            Statement select(database, "SELECT chunk, checksum FROM head");
            select.step();
            last_chunk_ = select.integer(0);
            last_checksum_ = select.integer(1);
        });
        read_chunk(last_chunk_, kind_of_chunk(last_chunk_));
    }
}

void LogReader::reading(const std::function<void(Database&)>& action) {
    try {
        action(database_);
    } catch (const DamagedFile&) {
        throw;
    } catch (const std::bad_alloc&) {
        throw DamagedFile("there is not enough memory to open {}", path_.string());
    } catch (const std::exception& error) {
        throw DamagedFile("{} is damaged: {}", path_.string(), error.what());
    }
}

ChunkKind LogReader::kind_of_chunk(std::int64_t number) {
    ChunkKind kind{};
    reading([&](Database& database) {
        Statement select(database, "SELECT kind FROM chunks WHERE number = ?");
        const auto* name =
            std::ranges::find(chunk_kind_names, select.bind(number).step() ? select.bytes(0) : "");
        if (name == chunk_kind_names.end()) {
            throw DatabaseError("a chunk is missing");
        }
        kind = static_cast<ChunkKind>(name - chunk_kind_names.begin());
    });
    return kind;
}

std::string LogReader::read_chunk(std::int64_t number, ChunkKind kind) {
    std::string bytes;
    reading([&](Database& database) {
        Statement select(database, "SELECT checksum, bytes FROM chunks WHERE number = ?");
        if (!select.bind(number).step()) {
            throw DatabaseError("a chunk is missing");
        }
        bytes = select.bytes(1);
        const auto checksum = static_cast<std::int64_t>(chunk_hash(kind, bytes) + number);
        if (checksum != select.integer(0) || (number == last_chunk_ && checksum != last_checksum_)) {
            throw DatabaseError("its contents do not match their checksum");
        }
    });
    return bytes;
}

std::int64_t LogReader::blob_size(const std::string& key) {
    std::int64_t size = 0;
    reading([&](Database& database) {
        Statement select(database, "SELECT sum(length(bytes)) FROM blobs WHERE key = ?");
        select.bind(key).step();
        size = select.integer(0);
    });
    return size;
}

bool LogReader::has_blob(const std::string& key) {
    return key == blob_key({}) || blob_size(key) > 0;
}

void LogReader::read_blob_parts(const std::string& key, const std::function<void(std::string_view)>& take) {
    const std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> hash(XXH3_createState(),
                                                                               XXH3_freeState);
    XXH3_128bits_reset(hash.get());
    std::string bytes;
    // One statement a part, since a writer cannot commit while a statement is open.
    for (std::int64_t part = 0; part == 0 || bytes.size() == blob_part_bytes; ++part) {
        reading([&](Database& database) {
            Statement select(database, "SELECT bytes FROM blobs WHERE key = ? AND part = ?");
            bytes = select.bind(key).bind(part).step() ? select.bytes(0) : "";
        });
        if (!bytes.empty()) {
            XXH3_128bits_update(hash.get(), bytes.data(), bytes.size());
            take(bytes);
        }
    }
    if (key_of_hash(XXH3_128bits_digest(hash.get())) != key) {
        throw DamagedFile("{} is damaged: a saved tensor does not match its checksum", path_.string());
    }
}

void LogReader::read_blob(const std::string& key, std::span<char> destination) {
    const auto require = [&](bool has_recorded_size) {
        if (!has_recorded_size) {
            throw DamagedFile("{} is damaged: a saved tensor does not have its recorded size",
                              path_.string());
        }
    };
    read_blob_parts(key, [&](std::string_view part) {
        require(part.size() <= destination.size());
        std::ranges::copy(part, destination.begin());
        destination = destination.subspan(part.size());
    });
    require(destination.empty());
}

}  // namespace graphstep
