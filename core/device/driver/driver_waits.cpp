// Events, and waiting for streams. Work has run by the time its launch returns, so only a sleep is waited
// for.

#include <algorithm>

#include "core/base/clock.h"
#include "core/device/driver/driver.h"

namespace graphstep::device {
namespace {

void sleep_until(std::int64_t time_ns) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(time_ns - now_ns()));
}

}  // namespace

std::shared_ptr<OpenCapture> Driver::capture_of(const Event& event) {
    std::shared_ptr<OpenCapture> capture = event.capture.lock();
    if (event.is_captured && !capture) {
        fail(cuda_error::invalid_value);
    }
    return capture;
}

void Driver::record(const std::shared_ptr<Event>& event, Stream& stream, bool external) {
    const Lock lock(mutex_);
    require_launchable(stream);
    if (external && stream.capture) {
        add_node(stream, {.description = {CudaNodeKind::event, "record"}, .recorded_event = event});
    } else {
        *event = {.has_timing = event->has_timing,
                  .recorded = true,
                  .reached_ns = std::max(stream.busy_until_ns, now_ns()),
                  .is_captured = stream.capture != nullptr,
                  .capture = stream.capture,
                  .frontier = stream.frontier};
    }
}

void Driver::wait(Stream& stream, const std::shared_ptr<Event>& event, bool external) {
    const Lock lock(mutex_);
    require_launchable(stream);
    if (external && stream.capture) {
        add_node(stream, {.description = {CudaNodeKind::event, "wait"}, .awaited_event = event});
        return;
    }
    const std::shared_ptr<OpenCapture> source = capture_of(*event);
    if (!source) {
        if (stream.capture && event->recorded) {
            refuse(*stream.capture, cuda_error::capture_isolation);
        }
        stream.busy_until_ns = std::max(stream.busy_until_ns, event->reached_ns);
        return;
    }
    if (source->invalidated) {
        fail(cuda_error::capture_invalidated);
    }
    if (stream.is_legacy()) {
        refuse(*source, cuda_error::capture_implicit);
    }
    if (stream.capture && stream.capture != source) {
        source->invalidated = true;
        refuse(*stream.capture, cuda_error::capture_merge);
    }
    stream.capture = source;
    for (Node* node : event->frontier) {
        if (std::ranges::count(stream.frontier, node) == 0) {
            stream.frontier.push_back(node);
        }
    }
}

std::int64_t Driver::done_at(Stream& stream) {
    const Lock lock(mutex_);
    require_health();
    if (stream.capture) {
        refuse(*stream.capture, cuda_error::capture_unsupported);
    } else {
        require_safe_call();
    }
    return stream.busy_until_ns;
}

std::int64_t Driver::done_at(const Event& event) {
    const Lock lock(mutex_);
    require_health();
    if (const std::shared_ptr<OpenCapture> capture = capture_of(event)) {
        refuse(*capture, cuda_error::captured_event);
    } else {
        require_safe_call();
    }
    return event.reached_ns;
}

void Driver::synchronize(Stream& stream) {
    sleep_until(done_at(stream));
    report_deferred_error("Stream.synchronize()");
}

void Driver::synchronize(const Event& event) {
    sleep_until(done_at(event));
    report_deferred_error("Event.synchronize()");
}

bool Driver::is_done(Stream& stream) {
    const std::int64_t done_ns = done_at(stream);
    report_deferred_error("Stream.query()");
    return done_ns <= now_ns();
}

bool Driver::is_done(const Event& event) {
    const std::int64_t done_ns = done_at(event);
    report_deferred_error("Event.query()");
    return done_ns <= now_ns();
}

void Driver::synchronize_device(int device) {
    Lock lock(mutex_);
    require_health();
    for (const std::shared_ptr<OpenCapture>& capture : captures_) {
        if (capture->origin->device == device) {
            refuse(*capture, cuda_error::capture_unsupported);
        }
    }
    std::int64_t done_ns = 0;
    for (const Stream& stream : streams_) {
        done_ns = std::max(done_ns, stream.device == device ? stream.busy_until_ns : 0);
    }
    lock.unlock();
    sleep_until(done_ns);
    report_deferred_error("torch.cuda.synchronize()");
}

std::optional<float> Driver::elapsed_ms(const Event& start, const Event& end) {
    const Lock lock(mutex_);
    if (!start.has_timing || !end.has_timing || !start.recorded || !end.recorded) {
        fail(cuda_error::invalid_handle);
    }
    if (std::max(done_at(start), done_at(end)) > now_ns()) {
        return std::nullopt;
    }
    return static_cast<float>(static_cast<double>(end.reached_ns - start.reached_ns) / 1e6);
}

}  // namespace graphstep::device
