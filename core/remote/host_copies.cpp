#include "core/remote/host_copies.h"

#include <sys/stat.h>

#include <array>
#include <cstring>
#include <ctime>
#include <random>

#include "core/base/error.h"
#include "core/log/capture_file.h"
#include "core/log/event_file.h"
#include "core/protocol/request_files.h"
#include "core/remote/serve_link.h"

namespace graphstep {
namespace {

std::string variable_or(const char* name, const std::string& otherwise) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : otherwise;
}

}  // namespace

HostCopies::HostCopies()
    : folder_(variable_or("GRAPHSTEP_CACHE",
                          variable_or("XDG_CACHE_HOME", from_home("~/.cache")) + "/graphstep") +
              "/captures") {
    std::error_code error;
    std::filesystem::create_directories(folder_, error);
    if (error) {
        throw InputError("cannot make the folder {}: {}; GRAPHSTEP_CACHE there moves it", folder_.string(),
                         error.message());
    }
    folder_ = std::filesystem::canonical(folder_);
}

std::filesystem::path HostCopies::new_folder() const {
    const std::time_t now = std::time(nullptr);
    std::tm local{};
    std::array<char, 32> date{};
    std::strftime(date.data(), date.size(), "%Y-%m-%d-%H%M", ::localtime_r(&now, &local));
    std::filesystem::path made = folder_ / fmt::format("{}-{:08x}", date.data(), std::random_device()());
    if (::mkdir(made.c_str(), 0700) != 0) {
        throw InputError("cannot make the folder {}: {}", made.string(), std::strerror(errno));
    }
    return made;
}

void HostCopies::discard(const std::filesystem::path& named) const {
    const std::filesystem::path file = host_copy_path(folder_, named);
    std::error_code ignored;
    std::filesystem::remove(file, ignored);
    std::filesystem::remove(file.parent_path(), ignored);
}

DoctorResult::HostCopies HostCopies::summary() const {
    DoctorResult::HostCopies summary{folder_};
    std::error_code gone;
    for (const auto& made : std::filesystem::directory_iterator(folder_, gone)) {
        for (const auto& entry : std::filesystem::directory_iterator(made, gone)) {
            if (const std::uintmax_t size = entry.file_size(gone); !gone && size > 0) {
                const std::filesystem::path extension = entry.path().extension();
                summary.captures += extension == ".gstep" ? 1 : 0;
                summary.bytes += extension == ".gstep" || extension == process_log_extension
                                     ? static_cast<std::int64_t>(size)
                                     : 0;
            }
        }
    }
    return summary;
}

bool write_for_client(const std::filesystem::path& whole, Remote remote,
                      const std::filesystem::path& destination) {
    Capture capture = CaptureReader(whole).read();
    const bool has_tensors = capture.main().has_state;
    remote.file = has_tensors ? whole : "";
    capture.options.remote = std::move(remote);
    forget_tensors(capture);
    StagedFile staged(destination);
    write_capture(staged.path(), capture);
    staged.commit();
    return has_tensors;
}

}  // namespace graphstep
