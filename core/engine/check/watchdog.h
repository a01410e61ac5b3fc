#pragma once

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <thread>
#include <vector>

#include "core/engine/session/program.h"

namespace graphstep {

/// A crash or a timeout of the model's thread, which that thread cannot report itself.
struct CrashOrTimeout {
    /// 0 if it ran out of time.
    int signal = 0;
    /// Empty if the interpreter could not be asked.
    std::vector<Frame> stack;
    bool is_short_of_memory = false;
};

/// Watches the thread that made it for fatal signals and hangs. Only one may watch at a time.
class Watchdog {
public:
    /// `save_and_exit` runs on another thread and must end the process. Without one, nothing is watched.
    Watchdog(Program& program, std::function<void(const CrashOrTimeout&)> save_and_exit);
    Watchdog(const Watchdog&) = delete;
    Watchdog& operator=(const Watchdog&) = delete;
    ~Watchdog();

    /// Sets the time limit, counted from now. 0 means none.
    void allow(double seconds);

private:
    static void on_signal(int signal);
    void watch();

    Program& program_;
    std::function<void(const CrashOrTimeout&)> save_and_exit_;
    std::vector<char> signal_stack_;
    stack_t earlier_stack_{};
    std::vector<struct sigaction> earlier_actions_;
    sem_t wake_{};
    std::atomic<int> signal_ = 0;
    std::atomic<bool> stopping_ = false;
    std::atomic<std::int64_t> allowance_ns_ = 0;
    std::atomic<std::int64_t> deadline_ns_ = 0;
    std::thread thread_;
};

}  // namespace graphstep
