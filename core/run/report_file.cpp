#include "core/run/report_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/scope_exit.h"
#include "core/run/run_report.h"

namespace graphstep {
namespace {

namespace fs = std::filesystem;

constexpr const char* lock_name = "report.lock";

bool is_locked(const fs::path& file) {
    const int descriptor = ::open(file.c_str(), O_RDONLY | O_CLOEXEC);
    const ScopeExit close([&] { ::close(descriptor); });
    return descriptor >= 0 && ::flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

}  // namespace

ReportFile::ReportFile(const fs::path& private_folder)
    : file_(private_folder.parent_path() / run_report_name) {
    const fs::path folder = private_folder.parent_path();
    if (fs::exists(file_) && !fs::is_empty(file_) && !is_run_report(folder)) {
        throw InputError("{} exists and is no report of graphstep's, so it will not be replaced",
                         file_.string());
    }
    // Runs on one machine choose in turn. Two nodes may both see the other's lock, and both take a number.
    const int turn = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const ScopeExit end_turn([&] { ::close(turn); });
    ::flock(turn, LOCK_EX);
    lock_ = ::open((private_folder / lock_name).c_str(), O_CREAT | O_WRONLY | O_CLOEXEC, 0666);
    ::flock(lock_, LOCK_EX);
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
        if (entry.path() != private_folder && entry.path().filename().string().starts_with(".graphstep-") &&
            is_locked(entry.path() / lock_name)) {
            ::close(std::exchange(lock_, -1));
            int number = 1;
            file_ = claim_numbered_file(folder, "report", ".json", number);
            break;
        }
    }
}

ReportFile::~ReportFile() {
    ::close(lock_);
    if (std::error_code ignored; !is_written_ && name() != run_report_name) {
        fs::remove(file_, ignored);
    }
}

void ReportFile::write(const Json& report) {
    StagedFile staged(file_);
    staged.append(json_text(report, 2) + "\n");
    if (!is_written_ && is_run_report(file_)) {
        int number = 0;
        std::error_code error;
        fs::copy_file(file_, claim_numbered_file(file_.parent_path(), "report", ".json", number),
                      fs::copy_options::overwrite_existing, error);
        if (error) {
            throw InputError("cannot keep the earlier {}: {}", file_.string(), error.message());
        }
    }
    staged.commit();
    is_written_ = true;
}

}  // namespace graphstep
