// Streams, the work on them, and errors. The rest of `Driver` is in the files beside this one.

#include "core/device/driver/driver.h"

#include <algorithm>
#include <cstdio>

#include "core/base/clock.h"
#include "core/gpu/virtual_limits.h"

namespace graphstep::device {

// NOLINTNEXTLINE(bugprone-random-generator-seed): a race should go wrong in the same way each time
Driver::Driver(DriverOptions options)
    : memory(options.devices, options.bytes_per_device), devices_(options.devices) {
    for (int device = 0; device < devices_; ++device) {
        new_stream(device);
    }
}

Stream& Driver::legacy_stream(int device) {
    if (device < 0 || device >= devices_) {
        fail(cuda_error::invalid_device);
    }
    return stream(device);
}

Stream& Driver::new_stream(int device, bool blocking, int priority) {
    const Lock lock(mutex_);
    return streams_.emplace_back(static_cast<std::uint32_t>(streams_.size()), device, blocking, priority);
}

Stream& Driver::stream(std::size_t number) {
    const Lock lock(mutex_);
    return streams_.at(number);
}

void Driver::require_launchable(Stream& stream) {
    require_health();
    if (stream.capture && stream.capture->invalidated) {
        fail(cuda_error::capture_invalidated);
    }
    if (stream.is_legacy() && !captures_.empty()) {
        for (const Stream& other : streams_) {
            if (other.blocking && other.capture && other.device == stream.device) {
                refuse(*other.capture, cuda_error::capture_implicit);
            }
        }
    }
}

LaunchMode Driver::launch_mode(Stream& stream) {
    const Lock lock(mutex_);
    require_launchable(stream);
    return !stream.capture                       ? LaunchMode::at_once
           : stream.capture->deferred_error != 0 ? LaunchMode::undone_later
                                                 : LaunchMode::captured;
}

void Driver::launch(Stream& stream, Work work) {
    Lock lock(mutex_);
    if (launch_mode(stream) == LaunchMode::captured) {
        add_node(stream, std::move(work));
        return;
    }
    save_for_undo(stream, work.writes);
    const std::int64_t began = now_ns();
    stream.busy_until_ns = std::max(stream.busy_until_ns, began) + work.sleep_ns;
    lock.unlock();
    run_or_fault(work);
    note_finished(stream, work.description, began);
}

void Driver::note_finished(const Stream& stream, const CudaNode& work, std::int64_t began_ns) {
    const char* call = work.kind == CudaNodeKind::copy   ? "cudaMemcpyAsync"
                       : work.kind == CudaNodeKind::fill ? "cudaMemsetAsync"
                                                         : "cudaLaunchKernel";
    activity.note_work(work, began_ns + 2, stream.number, activity.note_call(call, began_ns), 0);
}

void Driver::run_or_fault(const Work& work) {
    try {
        if (sticky_ == 0 && work.run) {
            work.run();
        }
    } catch (const GpuError& error) {
        fault(error.code, error.what());
    } catch (const std::exception& error) {
        fault(cuda_error::device_assert, error.what());
    }
}

void Driver::fault(int code, const std::string& cause) {
    if (int healthy = 0; sticky_.compare_exchange_strong(healthy, code)) {
        std::fprintf(stderr, "virtual GPU: %s\n", cause.c_str());
    }
}

void Driver::require_health() {
    if (sticky_ != 0) {
        fail(sticky_);
    }
}

GpuError Driver::limit(const std::string& what, bool recurs_unseen) {
    const Lock lock(mutex_);
    return {cuda_error::not_supported, limits_.emplace_back(limit_text(what), recurs_unseen).message};
}

void Driver::forget_limit(const std::string& message) {
    const Lock lock(mutex_);
    const auto latest = std::ranges::find(limits_.rbegin(), limits_.rend(), message, &Limit::message);
    if (latest != limits_.rend()) {
        limits_.erase(std::prev(latest.base()));
    }
}

std::vector<std::string> Driver::limits(std::size_t first) {
    const Lock lock(mutex_);
    std::vector<std::string> messages;
    for (std::size_t position = 0; position < limits_.size(); ++position) {
        if (position >= first || limits_[position].recurs_unseen) {
            messages.push_back(limits_[position].message);
        }
    }
    return messages;
}

}  // namespace graphstep::device
