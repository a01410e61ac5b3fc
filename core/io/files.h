#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "core/io/janitor.h"

namespace graphstep {

/// Throws `InputError` with the cause unless `path` is a regular file that can be read.
std::ifstream open_for_reading(const std::filesystem::path& path);
std::string read_file(const std::filesystem::path& path);

/// A file written beside its destination and renamed over it, so a failure harms nothing. Nor does it
/// outlast a process that is killed.
class StagedFile {
public:
    /// Throws `InputError` at once if the destination cannot be written.
    explicit StagedFile(const std::filesystem::path& destination);
    StagedFile(const StagedFile&) = delete;
    StagedFile& operator=(const StagedFile&) = delete;
    ~StagedFile();

    /// Where to write. The file exists and is empty.
    const std::filesystem::path& path() const { return staging_; }
    void append(std::string_view bytes);
    void commit();

private:
    std::filesystem::path destination_;
    std::filesystem::path staging_;
    Janitor janitor_;
    int descriptor_ = -1;
};

/// Removes a staged file and the journal that SQLite may have left beside it.
void discard_staged(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view bytes);
/// Throws `InputError` if writing `output` would replace `input`.
void require_distinct(const std::filesystem::path& input, const std::filesystem::path& output);

/// A private folder, removed with its contents, even if the process is killed.
class TemporaryFolder {
public:
    /// By default among the system's temporary files. Inside another `parent` it is hidden.
    explicit TemporaryFolder(const std::filesystem::path& parent = {});
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();

    const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
    Janitor janitor_;
};

}  // namespace graphstep
