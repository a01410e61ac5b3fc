// Stream capture, and what it forbids.

#include <algorithm>
#include <ranges>

#include "core/device/driver/driver.h"

namespace graphstep::device {
namespace {

bool leads_to_all_nodes(const std::vector<Node*>& frontier, const Graph& graph) {
    std::vector<bool> reached(graph.nodes.size());
    for (const Node* node : frontier) {
        reached[node->position()] = true;
    }
    for (const Node& node : graph.nodes | std::views::reverse) {
        if (!reached[node.position()]) {
            return false;
        }
        for (const Node* need : node.needs) {
            reached[need->position()] = true;
        }
    }
    return true;
}

}  // namespace

void Driver::refuse(OpenCapture& capture, int code) {
    const bool is_wait = code == cuda_error::capture_unsupported || code == cuda_error::captured_event;
    if (!is_wait || !defer_refusal(*capture.origin, code)) {
        capture.invalidated = true;
        fail(code);
    }
}

void Driver::require_safe_call() {
    const Lock lock(mutex_);
    require_health();
    const auto found = thread_modes_.find(std::this_thread::get_id());
    const CaptureMode own = found != thread_modes_.end() ? found->second : CaptureMode::global;
    for (const std::shared_ptr<OpenCapture>& capture : captures_) {
        if (capture->mode != CaptureMode::relaxed && own != CaptureMode::relaxed &&
            (capture->thread == std::this_thread::get_id() ||
             (capture->mode == CaptureMode::global && own == CaptureMode::global))) {
            refuse(*capture, cuda_error::capture_unsupported);
        }
    }
}

CaptureMode Driver::exchange_thread_mode(CaptureMode mode) {
    const Lock lock(mutex_);
    const auto earlier = thread_modes_.extract(std::this_thread::get_id());
    if (mode != CaptureMode::global) {
        thread_modes_[std::this_thread::get_id()] = mode;
    }
    return earlier ? earlier.mapped() : CaptureMode::global;
}

void Driver::begin_capture(Stream& stream, CaptureMode mode) {
    const Lock lock(mutex_);
    require_health();
    if (stream.is_legacy() || stream.capture) {
        fail(stream.capture ? cuda_error::illegal_state : cuda_error::capture_unsupported);
    }
    stream.capture = captures_.emplace_back(std::make_shared<OpenCapture>(
        std::make_shared<Graph>(++graphs_), &stream, std::this_thread::get_id(), mode));
}

void Driver::add_node(Stream& stream, Work work) {
    Graph& graph = *stream.capture->graph;
    graph.nodes.push_back(
        {std::move(work), stream.frontier, std::uint64_t{graph.id} << 32 | graph.nodes.size()});
    stream.frontier = {&graph.nodes.back()};
}

std::shared_ptr<Graph> Driver::end_capture(Stream& stream) {
    const Lock lock(mutex_);
    const std::shared_ptr<OpenCapture> capture = stream.capture;
    if (!capture) {
        fail(cuda_error::illegal_state);
    }
    if (capture->origin != &stream) {
        refuse(*capture, cuda_error::capture_unmatched);
    }
    const bool wrong_thread =
        capture->mode != CaptureMode::relaxed && capture->thread != std::this_thread::get_id();
    const int code = wrong_thread                   ? cuda_error::capture_wrong_thread
                     : capture->deferred_error != 0 ? capture->deferred_error
                     : capture->invalidated         ? cuda_error::capture_invalidated
                     : !leads_to_all_nodes(stream.frontier, *capture->graph) ? cuda_error::capture_unjoined
                                                                             : 0;
    for (Stream& member : streams_) {
        if (member.capture == capture) {
            member.capture.reset();
            member.frontier.clear();
        }
    }
    std::erase(captures_, capture);
    for (const auto& [range, before] : capture->overwritten | std::views::reverse) {
        if (memory.is_mapped(range)) {
            std::ranges::copy(before, range.begin());
        }
    }
    if (code != 0) {
        fail(code);
    }
    return capture->graph;
}

CaptureState Driver::capture_state(const Stream& stream) {
    const Lock lock(mutex_);
    if (!stream.capture || stream.capture->invalidated) {
        return {stream.capture ? CaptureState::Status::invalidated : CaptureState::Status::none};
    }
    return {CaptureState::Status::active,
            stream.capture->graph->id,
            {stream.frontier.begin(), stream.frontier.end()}};
}

std::shared_ptr<Graph> Driver::capturing_graph(const Stream& stream) {
    const Lock lock(mutex_);
    return stream.capture && !stream.capture->invalidated ? stream.capture->graph : nullptr;
}

void Driver::defer_errors(Stream& stream, std::function<void(const char*)> listener) {
    const Lock lock(mutex_);
    if (stream.capture) {
        stream.capture->on_deferred_error = std::move(listener);
    }
}

bool Driver::defer_refusal(Stream& stream, int code) {
    const Lock lock(mutex_);
    OpenCapture* const capture = stream.capture.get();
    if (capture == nullptr || !capture->on_deferred_error || capture->invalidated ||
        capture->thread != std::this_thread::get_id()) {
        return false;
    }
    if (capture->deferred_error == 0) {
        capture->deferred_error = code;
        for (const Node& node : capture->graph->nodes) {
            if (has_its_memory(node.work)) {
                save_for_undo(stream, node.work.writes);
                run_or_fault(node.work);
            }
        }
    }
    capture->has_unreported_error = true;
    return true;
}

void Driver::report_deferred_error(const char* call) {
    Lock lock(mutex_);
    const auto found = std::ranges::find_if(captures_, [](const std::shared_ptr<OpenCapture>& capture) {
        return capture->thread == std::this_thread::get_id() &&
               std::exchange(capture->has_unreported_error, false);
    });
    if (found != captures_.end()) {
        const std::function<void(const char*)> listener = (*found)->on_deferred_error;
        lock.unlock();
        listener(call);
    }
}

void Driver::save_for_undo(Stream& stream, std::span<const Bytes> writes) {
    const Lock lock(mutex_);
    for (const Bytes range : stream.capture ? writes : std::span<const Bytes>()) {
        auto& saved = stream.capture->overwritten;
        if (std::ranges::none_of(saved, [&](const auto& entry) {
                return entry.first.data() == range.data() && entry.first.size() >= range.size();
            })) {
            saved.emplace_back(range, std::vector(range.begin(), range.end()));
        }
    }
}

}  // namespace graphstep::device
