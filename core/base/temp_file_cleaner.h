#pragma once

#include <sys/types.h>

#include <filesystem>
#include <vector>

namespace graphstep {

/// A small process that removes temporary paths if this one dies without doing so, as under SIGKILL.
/// Destruction dismisses it. Where no process can be started, there simply is none.
class TempFileCleaner {
public:
    /// The paths are absolute, and need not exist yet.
    explicit TempFileCleaner(const std::vector<std::filesystem::path>& paths);
    TempFileCleaner(const TempFileCleaner&) = delete;
    TempFileCleaner& operator=(const TempFileCleaner&) = delete;
    ~TempFileCleaner();

    /// For code that waits for, or ends, all of this process's children.
    static bool is_one(pid_t process);

private:
    pid_t process_ = -1;
    int line_ = -1;
};

}  // namespace graphstep
