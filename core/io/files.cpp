#include "core/io/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <random>

#include "core/base/error.h"

namespace graphstep {

namespace fs = std::filesystem;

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

StagedFile::StagedFile(const fs::path& destination) : destination_(destination) {
    struct stat existing{};
    const bool exists = ::stat(destination.c_str(), &existing) == 0;
    if (exists) {
        if (!S_ISREG(existing.st_mode)) {
            throw InputError("cannot write {}: it is {}", destination.string(),
                             S_ISDIR(existing.st_mode) ? "a folder" : "not a regular file");
        }
        if (::access(destination.c_str(), W_OK) != 0) {
            fail();
        }
        // Replaces what a link points at, not the link.
        destination_ = fs::canonical(destination);
    } else if (errno != ENOENT || !destination.has_filename()) {
        fail();
    }
    staging_ = fs::absolute(destination_).parent_path() /
               fmt::format(".graphstep-{}-{:08x}.partial", ::getpid(), std::random_device()());
    descriptor_ = ::open(staging_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ < 0) {
        fail();
    }
    if (exists) {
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
            fail();
        }
        bytes.remove_prefix(std::max<ssize_t>(written, 0));
    }
}

void StagedFile::commit() {
    if (::fsync(descriptor_) != 0 || ::rename(staging_.c_str(), destination_.c_str()) != 0) {
        fail();
    }
}

void StagedFile::fail() const {
    throw InputError("cannot write {}: {}", destination_.string(),
                     errno == ENOENT ? "its folder does not exist" : std::strerror(errno));
}

void discard_staged(const fs::path& path) {
    ::unlink(path.c_str());
    ::unlink((path.string() + "-journal").c_str());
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

TemporaryFolder::TemporaryFolder(const fs::path& parent) {
    const char* chosen = std::getenv("TMPDIR");
    const fs::path usual = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
    std::string name = parent.empty() ? usual / "graphstep-XXXXXX" : parent / ".graphstep-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) {
        throw InputError("cannot create the temporary folder {}: {}", name, std::strerror(errno));
    }
    path_ = fs::absolute(name);
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

}  // namespace graphstep
