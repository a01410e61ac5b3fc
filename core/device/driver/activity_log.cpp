#include "core/device/driver/activity_log.h"

#include <utility>

#include "core/base/clock.h"

namespace graphstep::device {

void ActivityLog::stop() {
    const std::scoped_lock lock(mutex_);
    is_on_ = false;
    activity_ = {};
}

Activity ActivityLog::take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(activity_, {.clones = activity_.clones});
}

void ActivityLog::push_mark(std::uint64_t mark) {
    const std::scoped_lock lock(mutex_);
    marks_[std::this_thread::get_id()].push_back(mark);
}

void ActivityLog::pop_mark() {
    const std::scoped_lock lock(mutex_);
    if (std::vector<std::uint64_t>& marks = marks_[std::this_thread::get_id()]; !marks.empty()) {
        marks.pop_back();
    }
}

std::uint32_t ActivityLog::note_call(const char* name, std::int64_t began_ns) {
    if (!is_on_) {
        return 0;
    }
    const std::scoped_lock lock(mutex_);
    const auto start = static_cast<std::uint64_t>(began_ns);
    activity_.records.push_back({GpuEventKind::host_call, name, start, start + 1, 0, ++calls_});
    if (const std::vector<std::uint64_t>& marks = marks_[std::this_thread::get_id()]; !marks.empty()) {
        activity_.marks[calls_] = marks.back();
    }
    return calls_;
}

void ActivityLog::note_work(const CudaNode& work, std::int64_t began_ns, std::uint32_t stream,
                            std::uint32_t correlation, std::uint64_t node_id) {
    if (!is_on_ || !work.can_be_disabled()) {
        return;
    }
    const auto kind = static_cast<GpuEventKind>(work.kind);
    const std::scoped_lock lock(mutex_);
    activity_.records.push_back({kind,
                                 kind == GpuEventKind::kernel ? work.name
                                 : kind == GpuEventKind::copy ? "memcpy"
                                                              : "memset",
                                 static_cast<std::uint64_t>(began_ns),
                                 static_cast<std::uint64_t>(std::max(now_ns(), began_ns)), stream,
                                 correlation, node_id, work.grid});
}

void ActivityLog::note_clone(std::uint64_t clone, std::uint64_t original) {
    if (is_on_) {
        const std::scoped_lock lock(mutex_);
        activity_.clones[clone] = original;
    }
}

}  // namespace graphstep::device
