#pragma once

#include <sys/types.h>

#include <array>
#include <csignal>
#include <functional>
#include <vector>

namespace graphstep {

/// Those that schedulers and terminals send to a job.
inline constexpr std::array forwarded_signals{SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                              SIGUSR2, SIGALRM, SIGXCPU, SIGURG};

inline bool asks_to_end(int signal) {
    return signal == SIGHUP || signal == SIGINT || signal == SIGTERM;
}

/// The living descendants of this process, but for its own cleaners and `except`.
std::vector<pid_t> descendants(pid_t except = -1);
/// Kills them until none is left.
void kill_descendants();

/// The body of a forked process that stands between graphstep and the program, and kills all that is left of
/// the program if graphstep is killed. `start` becomes the program, and alone keeps `start_pipe` open. The
/// program's process id, and later its wait status, are written to `pipe`. All signals must be blocked.
[[noreturn]] void supervise(pid_t parent, const std::function<void()>& start, int start_pipe, int pipe);

}  // namespace graphstep
