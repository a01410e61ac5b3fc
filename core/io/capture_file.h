#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>

#include "core/io/database.h"
#include "core/trace/capture.h"

namespace graphstep {

inline constexpr int newest_format_version = 3;
/// The oldest that can hold the capture, so that as many releases as possible open it.
int format_version_of(const Capture& capture);

/// Writes a capture file in steps. After each commit the file is whole, whatever happens to the writer.
/// All failures are `InputError`s.
class CaptureWriter {
public:
    /// `path` is an empty file, or a capture whose blobs are to be kept.
    explicit CaptureWriter(const std::filesystem::path& path);

    /// Returns the key to read the bytes by. Equal contents are stored once.
    std::string add_blob(std::string_view bytes);
    void commit(const Capture& capture);

private:
    Database database_;
    std::unordered_set<std::string> written_;
};

/// Reads a capture file, checking what it reads. All failures are `InputError`s that name the file.
class CaptureReader {
public:
    explicit CaptureReader(const std::filesystem::path& path);

    /// Everything but the blobs.
    Capture read();
    std::int64_t blob_size(const std::string& key);
    /// `destination` must have the blob's size.
    void read_blob(const std::string& key, std::span<char> destination);

private:
    std::filesystem::path path_;
    Database database_;
};

/// Undoes a commit that a writer did not finish, which a reader cannot do.
void roll_back_capture(const std::filesystem::path& path);
/// Throws `InputError` if `path` holds something other than a capture, which saving would destroy.
void require_replaceable_by_capture(const std::filesystem::path& path);
/// Makes the capture one that refers to no blobs, and so cannot be replayed.
void forget_tensors(Capture& capture);
/// Copies a capture safely over `destination`. Without tensors, the copy cannot be replayed.
void copy_capture(const std::filesystem::path& source, const std::filesystem::path& destination,
                  bool with_tensors);

}  // namespace graphstep
