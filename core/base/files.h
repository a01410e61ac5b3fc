#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "core/base/temp_file_cleaner.h"

namespace graphstep {

/// Throws `InputError` with the cause unless `path` is a regular file that can be read.
std::ifstream open_for_reading(const std::filesystem::path& path);
std::string read_file(const std::filesystem::path& path);

/// A file written beside its destination and renamed over it, so a failure harms nothing. The staged file is
/// removed even if the process is killed.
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
    TempFileCleaner cleaner_;
    int descriptor_ = -1;
};

/// The file that SQLite keeps beside a database during a transaction.
std::filesystem::path journal_of(const std::filesystem::path& database);
/// Removes a staged file and its journal.
void discard_staged(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view bytes);
/// Throws `InputError` if writing `output` would replace `input`.
void require_distinct(const std::filesystem::path& input, const std::filesystem::path& output);

/// Returns its absolute path. Throws `InputError`.
std::filesystem::path make_output_folder(const std::filesystem::path& folder);
/// Makes the first of STEM-N.EXTENSION that is free, from the number after `number`. Throws `InputError`.
std::filesystem::path claim_numbered_file(const std::filesystem::path& folder, const std::string& stem,
                                          const std::string& extension, int& number);
/// `file` if it does not exist, and else a new one with a number from 2.
std::filesystem::path claim_file_like(const std::filesystem::path& file);

/// Makes a file's contents, or a folder's names, last through a power cut, where the file system can.
void sync_file(const std::filesystem::path& path);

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
    TempFileCleaner cleaner_;
};

}  // namespace graphstep
