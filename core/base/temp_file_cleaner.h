#pragma once

#include <sys/types.h>

#include <filesystem>
#include <vector>

namespace graphstep {

/// A small process that removes temporary paths if this one dies without doing so, as under SIGKILL. The
/// destructor ends that process. If it cannot be started, nothing cleans up after a kill.
class TempFileCleaner {
public:
    /// The paths are absolute, and need not exist yet.
    explicit TempFileCleaner(const std::vector<std::filesystem::path>& paths);
    TempFileCleaner(const TempFileCleaner&) = delete;
    TempFileCleaner& operator=(const TempFileCleaner&) = delete;
    ~TempFileCleaner();

    /// Whether the process is a cleaner. Code that waits for or ends all children must skip those.
    static bool is_one(pid_t process);

private:
    pid_t process_ = -1;
    int line_ = -1;
};

}  // namespace graphstep
