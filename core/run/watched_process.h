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

    /// Waits briefly, and passes signals on. Returns nothing while the program is still running.
    std::optional<Ending> wait();
    /// Asks all its processes to end. `wait` kills them if they do not.
    void end();
    /// Once it has ended: gives its other processes a few seconds, ends them, and says how many those were.
    int end_leftovers(bool at_once);

private:
    int signal_all(int signal) const;
    void take_signal(const siginfo_t& signal);
    void take_signals();
    bool wait_for_all(double seconds);

    pid_t pid_ = -1;
    pid_t supervisor_ = -1;
    /// The supervisor's pipe.
    int reports_ = -1;
    std::optional<int> status_;
    sigset_t awaited_{};
    std::int64_t last_interrupt_ns_ = 0;
    int presses_ = 0;
    siginfo_t last_signal_{};
    std::int64_t last_signal_ns_ = 0;
    bool was_asked_to_end_ = false;
    /// When a job that hangs is killed; 0 for never.
    std::int64_t deadline_ns_ = 0;
};

}  // namespace graphstep
