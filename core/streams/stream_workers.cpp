#include "core/streams/stream_workers.h"

#include <utility>

namespace graphstep {
namespace {

void wait_for(const std::atomic<int>& value, int wanted) {
    // Most waits are shorter than waking a thread takes. Yielding leaves the core to any thread that has
    // work.
    constexpr int most_yields = 200;
    for (int yields = 0; yields < most_yields && value.load(std::memory_order_acquire) != wanted; ++yields) {
        std::this_thread::yield();
    }
    for (int seen = 0; (seen = value.load(std::memory_order_acquire)) != wanted;) {
        value.wait(seen, std::memory_order_relaxed);
    }
}

}  // namespace

StreamWorkers::StreamWorkers(Schedule schedule)
    : schedule_(std::move(schedule)),
      tasks_of_stream_(std::max(schedule_.streams, 1)),
      awaited_(schedule_.waits.size()),
      ended_(schedule_.waits.size()) {
    for (TaskId task = 0; task < std::ssize(schedule_.waits); ++task) {
        tasks_of_stream_[schedule_.stream_of[task]].push_back(task);
        for (const TaskId other : schedule_.waits[task]) {
            awaited_[other] = true;
        }
    }
    try {
        for (int stream = 1; stream < schedule_.streams; ++stream) {
            threads_.emplace_back([this, stream] { serve(stream); });
        }
    } catch (...) {
        stop();
        throw;
    }
}

StreamWorkers::~StreamWorkers() {
    stop();
}

void StreamWorkers::stop() {
    round_ = -1;
    round_.notify_all();
    for (std::thread& thread : threads_) {
        thread.join();
    }
}

void StreamWorkers::serve(int stream) {
    for (int round = 0;;) {
        round_.wait(round);
        round = round_;
        if (round < 0) {
            return;
        }
        run_stream(stream, round);
        if (--running_ == 0) {
            running_.notify_one();
        }
    }
}

void StreamWorkers::run_stream(int stream, int round) {
    for (const TaskId task : tasks_of_stream_[stream]) {
        for (const TaskId other : schedule_.waits[task]) {
            wait_for(ended_[other], round);
        }
        try {
            if (!failed_.load(std::memory_order_relaxed)) {
                (*work_)(task);
            }
        } catch (...) {
            const std::scoped_lock lock(failure_mutex_);
            if (!failed_.exchange(true) || task < failed_task_) {
                failure_ = std::current_exception();
                failed_task_ = task;
            }
        }
        if (awaited_[task]) {
            ended_[task].store(round);
            ended_[task].notify_all();
        }
    }
}

void StreamWorkers::run(const Work& work) {
    work_ = &work;
    failed_ = false;
    running_ = static_cast<int>(threads_.size());
    const int round = ++round_;
    round_.notify_all();
    run_stream(0, round);
    wait_for(running_, 0);
    if (failure_) {
        std::rethrow_exception(std::exchange(failure_, nullptr));
    }
}

}  // namespace graphstep
