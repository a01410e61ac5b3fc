#pragma once

#include <sys/types.h>

#include <filesystem>
#include <vector>

namespace graphstep {

/// A small process that removes temporary paths if this one dies without doing so, as under SIGKILL.
/// Destruction dismisses it. Where no process can be started, there simply is none.
class Janitor {
public:
    /// The paths are absolute, and need not exist yet.
    explicit Janitor(const std::vector<std::filesystem::path>& paths);
    Janitor(const Janitor&) = delete;
    Janitor& operator=(const Janitor&) = delete;
    ~Janitor();

    /// For code that waits for, or ends, all of this process's children.
    static bool is_one(pid_t process);

private:
    pid_t process_ = -1;
    int line_ = -1;
};

}  // namespace graphstep
