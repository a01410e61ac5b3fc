#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "core/analysis/streams/schedule.h"

namespace graphstep {

/// Runs a schedule on the CPU: a thread for each stream, which blocks at each of its waits. Nothing else
/// orders the tasks. The threads last from one run to the next.
class StreamWorkers {
public:
    using Work = std::function<void(TaskId)>;

    /// Throws `std::system_error` if the threads cannot be started.
    explicit StreamWorkers(Schedule schedule);
    StreamWorkers(const StreamWorkers&) = delete;
    StreamWorkers& operator=(const StreamWorkers&) = delete;
    ~StreamWorkers();

    const Schedule& schedule() const { return schedule_; }
    /// The caller's thread is stream 0's. If a task throws, those that have not begun are skipped, and the
    /// exception of the earliest that threw is thrown here.
    void run(const Work& work);

private:
    void serve(int stream);
    void run_stream(int stream, int round);
    void stop();

    Schedule schedule_;
    std::vector<std::vector<TaskId>> tasks_of_stream_;
    /// By task, whether another stream waits for it.
    std::vector<bool> awaited_;
    /// By task, the last round in which it ended: the event that a wait is on.
    std::vector<std::atomic<int>> ended_;
    /// Raised to start the workers; negative to end them.
    std::atomic<int> round_ = 0;
    std::atomic<int> running_ = 0;
    const Work* work_ = nullptr;
    std::atomic<bool> failed_ = false;
    std::mutex failure_mutex_;
    std::exception_ptr failure_;
    TaskId failed_task_ = 0;
    std::vector<std::thread> threads_;
};

}  // namespace graphstep
