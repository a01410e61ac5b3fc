#include "core/base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <random>

#include "core/base/error.h"

namespace graphstep {

namespace fs = std::filesystem;

namespace {

/// Chosen ahead of the file, so that its cleaner is there first.
std::string unique_name() {
    std::random_device random;
    return fmt::format("{:08x}{:08x}", random(), random());
}

fs::path system_temporary_folder() {
    const char* chosen = std::getenv("TMPDIR");
    return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

[[noreturn]] void fail_to_write(const fs::path& path) {
    throw InputError("cannot write {}: {}", path.string(),
                     errno == ENOENT ? "its folder does not exist" : std::strerror(errno));
}

/// What a link points at is replaced, not the link.
fs::path writable_destination(const fs::path& path) {
    struct stat existing{};
    if (::stat(path.c_str(), &existing) != 0) {
        if (errno != ENOENT || !path.has_filename()) {
            fail_to_write(path);
        }
        return path;
    }
    if (!S_ISREG(existing.st_mode)) {
        throw InputError("cannot write {}: it is {}", path.string(),
                         S_ISDIR(existing.st_mode) ? "a folder" : "not a regular file");
    }
    if (::access(path.c_str(), W_OK) != 0) {
        fail_to_write(path);
    }
    return fs::canonical(path);
}

}  // namespace

std::ifstream open_for_reading(const fs::path& path) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) {
        throw InputError("cannot read {}: {}", path.string(), error.message());
    }
    if (!fs::is_regular_file(status)) {
        throw InputError("cannot read {}: it is {}", path.string(),
                         fs::is_directory(status) ? "a folder" : "not a regular file");
    }
    std::ifstream stream(path, std::ios::binary);
    if (!stream) {
        throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));
    }
    return stream;
}

std::string read_file(const fs::path& path) {
    std::ifstream stream = open_for_reading(path);
    std::string bytes(fs::file_size(path), '\0');
    if (!stream.read(bytes.data(), std::ssize(bytes))) {
        throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));
    }
    return bytes;
}

StagedFile::StagedFile(const fs::path& destination)
    : destination_(writable_destination(destination)),
      staging_(fs::absolute(destination_).parent_path() /
               fmt::format(".graphstep-{}.partial", unique_name())),
      cleaner_({staging_, journal_of(staging_)}),
      descriptor_(::open(staging_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
    if (descriptor_ < 0) {
        fail_to_write(destination_);
    }
    if (struct stat existing{}; ::stat(destination_.c_str(), &existing) == 0) {
        ::fchmod(descriptor_, existing.st_mode & 0777);
    }
}

StagedFile::~StagedFile() {
    ::close(descriptor_);
    discard_staged(staging_);
}

void StagedFile::append(std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
        if (written < 0 && errno != EINTR) {
            fail_to_write(destination_);
        }
        bytes.remove_prefix(std::max<ssize_t>(written, 0));
    }
}

void StagedFile::commit() {
    if (::fsync(descriptor_) != 0 || ::rename(staging_.c_str(), destination_.c_str()) != 0) {
        fail_to_write(destination_);
    }
    sync_file(staging_.parent_path());
}

fs::path journal_of(const fs::path& database) {
    return database.string() + "-journal";
}

void discard_staged(const fs::path& path) {
    ::unlink(path.c_str());
    ::unlink(journal_of(path).c_str());
}

void write_file(const fs::path& path, std::string_view bytes) {
    StagedFile file(path);
    file.append(bytes);
    file.commit();
}

void require_distinct(const fs::path& input, const fs::path& output) {
    if (std::error_code missing; fs::equivalent(input, output, missing)) {
        throw InputError("cannot write {}: it is also the file being read", output.string());
    }
}

fs::path make_output_folder(const fs::path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) {
        throw InputError("cannot make the folder {}: {}", folder.string(), error.message());
    }
    return fs::canonical(folder);
}

fs::path claim_numbered_file(const fs::path& folder, const std::string& stem, const std::string& extension,
                             int& number) {
    while (true) {
        fs::path file = folder / fmt::format("{}-{}{}", stem, ++number, extension);
        if (const int descriptor = ::open(file.c_str(), O_CREAT | O_EXCL | O_WRONLY, 0666); descriptor >= 0) {
            ::close(descriptor);
            return file;
        }
        if (errno != EEXIST) {
            throw InputError("cannot write {}: {}", file.string(), std::strerror(errno));
        }
    }
}

fs::path claim_file_like(const fs::path& file) {
    int number = 1;
    return fs::exists(fs::symlink_status(file))
               ? claim_numbered_file(file.parent_path(), file.stem(), file.extension(), number)
               : file;
}

void sync_file(const fs::path& path) {
    if (const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC); descriptor >= 0) {
        ::fsync(descriptor);
        ::close(descriptor);
    }
}

TemporaryFolder::TemporaryFolder(const fs::path& parent)
    : path_(fs::absolute(parent.empty() ? system_temporary_folder() / ("graphstep-" + unique_name())
                                        : parent / (".graphstep-" + unique_name()))),
      cleaner_({path_}) {
    if (::mkdir(path_.c_str(), 0700) != 0) {
        throw InputError("cannot create the temporary folder {}: {}", path_.string(), std::strerror(errno));
    }
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

}  // namespace graphstep
