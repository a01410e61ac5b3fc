#pragma once

#include <sys/types.h>

#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace graphstep {

/// The user's program, on this process's terminal, with all the processes that it starts. Destruction kills
/// whatever is left of them.
class WatchedProcess {
public:
    struct Ending {
        /// "exited with status 1"
        std::string text;
        bool succeeded = false;
        bool interrupted = false;
    };

    /// `variables` are added to its environment. Throws `InputError` if it cannot be started.
    WatchedProcess(const std::vector<std::string>& command,
                   const std::map<std::string, std::string>& variables);
    WatchedProcess(const WatchedProcess&) = delete;
    WatchedProcess& operator=(const WatchedProcess&) = delete;
    ~WatchedProcess();

    /// Waits a moment, passing interrupts on. Nothing while the program runs.
    std::optional<Ending> wait();
    /// Asks all its processes to end. `wait` kills them if they do not.
    void end();
    /// Once it has ended: gives its other processes a few seconds, ends them, and says how many those were.
    int end_leftovers(bool at_once);

private:
    void take_interrupt(const siginfo_t& signal);
    void reap();
    bool any_left();
    bool wait_for_all(double seconds);

    pid_t pid_ = -1;
    std::optional<int> status_;
    sigset_t awaited_{};
    std::int64_t last_interrupt_ns_ = 0;
    int presses_ = 0;
    /// When a program that was told to end is killed; 0 for never.
    std::int64_t deadline_ns_ = 0;
};

}  // namespace graphstep
