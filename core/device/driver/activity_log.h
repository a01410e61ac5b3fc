#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "core/gpu/gpu.h"

namespace graphstep::device {

/// What CUPTI would report, kept while a profiler listens. Any thread may use it.
class ActivityLog {
public:
    void start() { is_on_ = true; }
    void stop();
    bool is_on() const { return is_on_; }
    /// The records since the last call, and all clones so far.
    Activity take();

    void push_mark(std::uint64_t mark);
    void pop_mark();

    /// Returns the call's correlation id.
    std::uint32_t note_call(const char* name, std::int64_t began_ns);
    /// The work ends now.
    void note_work(const CudaNode& work, std::int64_t began_ns, std::uint32_t stream,
                   std::uint32_t correlation, std::uint64_t node_id);
    void note_clone(std::uint64_t clone, std::uint64_t original);

private:
    std::atomic<bool> is_on_ = false;
    std::mutex mutex_;
    Activity activity_;
    std::map<std::thread::id, std::vector<std::uint64_t>> marks_;
    std::uint32_t calls_ = 0;
};

}  // namespace graphstep::device
