#include "core/io/capture_file.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/base/error.h"
#include "core/io/capture_tables.h"
#include "core/io/files.h"
#include "core/io/input_values.h"
#include "core/io/source_excerpts.h"
#include "core/trace/collective.h"
#include "core/trace/validate.h"

namespace graphstep {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t application_id = 0x47535450;  // "GSTP"
/// SQLite holds a whole value in memory, and none above 1 GB.
constexpr std::size_t blob_part_bytes = 4 << 20;

std::string blob_key(std::span<const char> bytes) {
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

bool has_capture_header(const fs::path& path) {
    constexpr std::size_t application_id_offset = 68;
    std::array<char, application_id_offset + 4> header{};
    open_for_reading(path).read(header.data(), header.size());
    const std::string_view text(header.data(), header.size());
    return text.starts_with("SQLite format 3") && text.ends_with("GSTP");
}

auto writing(const auto& action) {
    try {
        return action();
    } catch (const DatabaseError& error) {
        throw InputError("cannot write the capture: {}", error.what());
    }
}

auto reading(const fs::path& path, const auto& action) {
    try {
        return action();
    } catch (const std::bad_alloc&) {
        throw InputError("there is not enough memory to open {}", path.string());
    } catch (const std::exception& error) {
        throw InputError("{} is damaged: {}", path.string(), error.what());
    }
}

Database open_capture(const fs::path& path) {
    if (!has_capture_header(path)) {
        throw InputError("{} is not a graphstep capture{}", path.string(),
                         fs::is_empty(path) ? ": it is empty" : "");
    }
    return reading(path, [&] { return Database(path, Database::Access::read); });
}

}  // namespace

int format_version_of(const Capture& capture) {
    if (capture.options.maker == Maker::step ||
        std::ranges::any_of(capture.symbols.operators, is_collective)) {
        return 3;
    }
    return capture.on_gpu() ? 2 : 1;
}

CaptureWriter::CaptureWriter(const fs::path& path)
    : database_(writing([&] { return Database(path, Database::Access::write); })) {
    // The file is synced once, when it is moved into place.
    writing([&] {
        database_.execute(fmt::format(
            "PRAGMA page_size = 16384; PRAGMA synchronous = OFF; BEGIN;"
            "PRAGMA application_id = {};"
            "CREATE TABLE IF NOT EXISTS blobs (key TEXT, part INTEGER, bytes BLOB, PRIMARY KEY (key, part))",
            application_id));
    });
}

std::string CaptureWriter::add_blob(std::string_view bytes) {
    std::string key = blob_key(bytes);
    if (written_.insert(key).second) {
        writing([&] {
            Statement insert(database_, "INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)");
            for (std::size_t part = 0; part * blob_part_bytes < bytes.size(); ++part) {
                insert.bind(key)
                    .bind(part)
                    .bind_blob(bytes.substr(part * blob_part_bytes, blob_part_bytes))
                    .step();
            }
        });
    }
    return key;
}

void CaptureWriter::commit(const Capture& capture) {
    writing([&] {
        if (capture.options.save_tensors || capture.options.is_scratch) {
            write_tables(database_, capture);
        } else {
            Capture shareable = capture;
            hide_input_values(shareable);
            write_tables(database_, shareable);
        }
        database_.execute(fmt::format("PRAGMA user_version = {}; COMMIT; BEGIN", format_version_of(capture)));
    });
}

CaptureReader::CaptureReader(const fs::path& path) : path_(path), database_(open_capture(path)) {
    const std::int64_t version = reading(path_, [&] {
        if (database_.integer("PRAGMA page_count") * database_.integer("PRAGMA page_size") >
            static_cast<std::int64_t>(fs::file_size(path_))) {
            throw DatabaseError("it has been cut short");
        }
        return database_.integer("PRAGMA user_version");
    });
    if (version < 1 || version > newest_format_version) {
        throw InputError(
            "{} has format version {}, and this graphstep reads up to {}; it needs a newer graphstep",
            path.string(), version, newest_format_version);
    }
}

Capture CaptureReader::read() {
    return reading(path_, [&] {
        Capture capture = read_tables(database_);
        validate(capture);
        return capture;
    });
}

std::int64_t CaptureReader::blob_size(const std::string& key) {
    return reading(path_, [&] {
        Statement select(database_, "SELECT sum(length(bytes)) FROM blobs WHERE key = ?");
        select.bind(key).step();
        return select.integer(0);
    });
}

void CaptureReader::read_blob(const std::string& key, std::span<char> destination) {
    reading(path_, [&] {
        Statement select(database_, "SELECT bytes FROM blobs WHERE key = ? ORDER BY part");
        select.bind(key);
        std::size_t filled = 0;
        while (select.step()) {
            const std::string_view part = select.bytes(0);
            if (part.size() > destination.size() - filled) {
                throw DatabaseError("a saved tensor is longer than recorded");
            }
            std::ranges::copy(part, destination.begin() + filled);
            filled += part.size();
        }
        if (filled != destination.size() || blob_key(destination) != key) {
            throw DatabaseError("a saved tensor does not match its checksum");
        }
    });
}

void roll_back_capture(const fs::path& path) {
    Database(path, Database::Access::write).integer("PRAGMA user_version");
}

void require_replaceable_by_capture(const fs::path& path) {
    std::error_code missing;
    if (fs::is_regular_file(path, missing) && !fs::is_empty(path) && path.extension() != ".gstep" &&
        !has_capture_header(path)) {
        throw InputError("{} exists and is not a capture, so it will not be replaced", path.string());
    }
}

void forget_tensors(Capture& capture) {
    for (Run& run : capture.runs) {
        run.has_state = false;
        std::ranges::fill(run.generators, "");
        for (Storage& storage : run.storages) {
            storage.blob.clear();
        }
    }
}

void copy_capture(const fs::path& source, const fs::path& destination, bool with_tensors) {
    require_replaceable_by_capture(destination);
    StagedFile staged(destination);
    if (with_tensors) {
        std::ifstream stream = open_for_reading(source);
        std::string buffer(blob_part_bytes, '\0');
        while (stream.read(buffer.data(), std::ssize(buffer)) || stream.gcount() > 0) {
            staged.append(std::string_view(buffer).substr(0, stream.gcount()));
        }
        if (stream.bad()) {
            throw InputError("cannot read {}: {}", source.string(), std::strerror(errno));
        }
    } else {
        require_distinct(source, destination);
        Capture capture = CaptureReader(source).read();
        capture.options.save_tensors = capture.options.is_scratch = false;
        trim_source_excerpts(capture);
        capture.options.remote.file.clear();
        forget_tensors(capture);
        CaptureWriter(staged.path()).commit(capture);
    }
    staged.commit();
}

}  // namespace graphstep
