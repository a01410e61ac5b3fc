#include "tests/fake_gpu/driver/fake_driver.h"

#include <algorithm>
#include <utility>

#include "core/base/clock.h"
#include "core/gpu/errors.h"

namespace graphstep::fake {
namespace {

[[noreturn]] void break_capture(OpenCapture& capture, int code) {
    capture.invalidated = true;
    Driver::fail(code);
}

std::uint64_t executable_node_id(const Executable& executable, const Node& node) {
    return std::uint64_t{executable.id} << 32 | static_cast<std::uint32_t>(node.id);
}

std::size_t count_with_ancestors(std::vector<Node*> open) {
    std::set<const Node*> reached;
    while (!open.empty()) {
        const Node* node = open.back();
        open.pop_back();
        if (reached.insert(node).second) {
            open.insert(open.end(), node->needs.begin(), node->needs.end());
        }
    }
    return reached.size();
}

}  // namespace

const char* Driver::error_text(int code) {
    static const std::map<int, const char*> texts{
        {0, "no error"},
        {1, "invalid argument"},
        {700, "an illegal memory access was encountered"},
        {710, "device-side assert triggered"},
        {900, "operation not permitted when stream is capturing"},
        {901, "operation failed due to a previous error during capture"},
        {902, "operation would result in a merge of separate capture sequences"},
        {903, "capture was not ended in the same stream as it began"},
        {904, "capturing stream has unjoined work"},
        {905, "dependency created on uncaptured work in another stream"},
        {906, "operation would make the legacy stream depend on a capturing blocking stream"},
        {907, "operation not permitted on an event last recorded in a capturing stream"},
        {908, "attempt to terminate a thread-local capture sequence from another thread"}};
    return texts.contains(code) ? texts.at(code) : "unknown error";
}

void Driver::require_health() const {
    if (sticky_ != 0) {
        fail(sticky_);
    }
}

void Driver::require_launchable(Stream& stream) const {
    require_health();
    if (stream.capture && stream.capture->invalidated) {
        fail(cuda_error::capture_invalidated);
    }
    for (std::size_t other = 1; stream.number == 0 && other < streams_.size(); ++other) {
        if (streams_[other].blocking && streams_[other].capture) {
            break_capture(*streams_[other].capture, cuda_error::capture_implicit);
        }
    }
}

void Driver::run_or_fault(const Work& work) {
    try {
        if (sticky_ == 0 && work.run) {
            work.run();
        }
    } catch (const GpuError& error) {
        fault(error.code);
    }
}

void Driver::launch(Stream& stream, Work work) {
    require_launchable(stream);
    const std::int64_t began = now_ns();
    if (!stream.capture) {
        run_or_fault(work);
    }
    submit(stream, std::move(work), began);
}

void Driver::submit(Stream& stream, Work work, std::int64_t began_ns) {
    if (!stream.capture) {
        const CudaNodeKind kind = work.description.kind;
        const char* call = kind == CudaNodeKind::copy   ? "cudaMemcpyAsync"
                           : kind == CudaNodeKind::fill ? "cudaMemsetAsync"
                                                        : "cudaLaunchKernel";
        note_work(work.description, began_ns + 2, stream.number, note_call(call, began_ns), 0);
        return;
    }
    Graph& graph = *stream.capture->graph;
    graph.nodes.push_back(
        {std::move(work), stream.frontier, std::uint64_t{graph.id} << 32 | graph.nodes.size()});
    stream.frontier = {&graph.nodes.back()};
}

std::uint32_t Driver::note_call(const char* name, std::int64_t began_ns) {
    ++calls_;
    if (activity) {
        const auto start = static_cast<std::uint64_t>(began_ns);
        activity->records.push_back({GpuEventKind::host_call, name, start, start + 1, 0, calls_});
        if (!marks.empty()) {
            activity->marks[calls_] = marks.back();
        }
    }
    return calls_;
}

void Driver::note_work(const CudaNode& work, std::int64_t began_ns, std::uint32_t stream,
                       std::uint32_t correlation, std::uint64_t node_id) {
    if (activity && work.can_be_disabled()) {
        const auto kind = static_cast<GpuEventKind>(work.kind);
        activity->records.push_back({kind,
                                     kind == GpuEventKind::kernel ? work.name
                                     : kind == GpuEventKind::copy ? "memcpy"
                                                                  : "memset",
                                     static_cast<std::uint64_t>(began_ns),
                                     static_cast<std::uint64_t>(std::max(now_ns(), began_ns)), stream,
                                     correlation, node_id, work.grid});
    }
}

void Driver::record(Event& event, Stream& stream) const {
    require_launchable(stream);
    event = {true, stream.capture, stream.frontier};
}

void Driver::wait(Stream& stream, const Event& event) const {
    require_launchable(stream);
    const std::shared_ptr<OpenCapture> source = event.capture.lock();
    if (!source) {
        if (stream.capture && event.recorded) {
            break_capture(*stream.capture, cuda_error::capture_isolation);
        }
        return;
    }
    if (source->invalidated) {
        fail(cuda_error::capture_invalidated);
    }
    if (stream.number == 0) {
        break_capture(*source, cuda_error::capture_implicit);
    }
    if (stream.capture && stream.capture != source) {
        source->invalidated = true;
        break_capture(*stream.capture, cuda_error::capture_merge);
    }
    stream.capture = source;
    for (Node* node : event.frontier) {
        if (std::ranges::count(stream.frontier, node) == 0) {
            stream.frontier.push_back(node);
        }
    }
}

void Driver::synchronize(Stream& stream) const {
    require_health();
    if (stream.capture) {
        break_capture(*stream.capture, cuda_error::capture_unsupported);
    }
    require_safe_call();
}

void Driver::synchronize(const Event& event) const {
    require_health();
    if (const std::shared_ptr<OpenCapture> capture = event.capture.lock()) {
        break_capture(*capture, cuda_error::captured_event);
    }
    require_safe_call();
}

void Driver::synchronize_device() const {
    require_health();
    for (const Stream& stream : streams_) {
        if (stream.capture) {
            break_capture(*stream.capture, cuda_error::capture_unsupported);
        }
    }
}

void Driver::require_safe_call() const {
    require_health();
    for (const Stream& stream : streams_) {
        OpenCapture* capture = stream.capture.get();
        if (capture != nullptr && capture->mode != CaptureMode::relaxed &&
            thread_mode != CaptureMode::relaxed &&
            (capture->thread == std::this_thread::get_id() ||
             (capture->mode == CaptureMode::global && thread_mode == CaptureMode::global))) {
            break_capture(*capture, cuda_error::capture_unsupported);
        }
    }
}

void Driver::begin_capture(Stream& stream, Graph& graph, CaptureMode mode) {
    require_health();
    if (stream.number == 0 || stream.capture) {
        fail(cuda_error::capture_unsupported);
    }
    graph.id = ++graphs_;
    stream.capture = std::make_shared<OpenCapture>(&graph, &stream, std::this_thread::get_id(), mode);
}

void Driver::end_capture(Stream& stream) {
    const std::shared_ptr<OpenCapture> capture = stream.capture;
    if (!capture) {
        fail(1);
    }
    if (capture->origin != &stream) {
        break_capture(*capture, cuda_error::capture_unmatched);
    }
    const bool wrong_thread =
        capture->mode != CaptureMode::relaxed && capture->thread != std::this_thread::get_id();
    const int code = wrong_thread           ? cuda_error::capture_wrong_thread
                     : capture->invalidated ? cuda_error::capture_invalidated
                     : count_with_ancestors(stream.frontier) < capture->graph->nodes.size()
                         ? cuda_error::capture_unjoined
                         : 0;
    for (Stream& member : streams_) {
        if (member.capture == capture) {
            member = {member.number, member.blocking};
        }
    }
    if (code != 0) {
        capture->graph->nodes.clear();
        fail(code);
    }
}

Executable Driver::instantiate(const Graph& graph) {
    require_health();
    Executable executable{&graph, ++graphs_};
    for (const Node& node : graph.nodes) {
        if (activity) {
            activity->clones[executable_node_id(executable, node)] = node.id;
        }
    }
    return executable;
}

void Driver::launch(const Executable& executable, Stream& stream) {
    require_launchable(stream);
    if (stream.capture) {
        break_capture(*stream.capture, cuda_error::capture_unsupported);
    }
    const std::uint32_t correlation = note_call("cudaGraphLaunch", now_ns());
    std::map<const Node*, std::size_t> missing;
    std::multimap<const Node*, const Node*> followers;
    // Each ready node, and the stream that it would go on with.
    std::vector<std::pair<const Node*, std::uint32_t>> ready;
    std::uint32_t streams = 100;
    for (const Node& node : executable.graph->nodes) {
        missing[&node] = node.needs.size();
        std::ranges::for_each(node.needs, [&](const Node* need) { followers.emplace(need, &node); });
        if (node.needs.empty()) {
            ready.emplace_back(&node, streams++);
        }
    }
    while (!ready.empty()) {
        std::swap(ready[order_() % ready.size()], ready.back());
        const auto [node, lane] = ready.back();
        ready.pop_back();
        if (!executable.disabled.contains(node) || !node->work.description.can_be_disabled()) {
            const std::int64_t began = now_ns();
            run_or_fault(node->work);
            note_work(node->work.description, began, lane, correlation,
                      executable_node_id(executable, *node));
        }
        bool lane_taken = false;
        for (auto [follower, end] = followers.equal_range(node); follower != end; ++follower) {
            if (--missing[follower->second] == 0) {
                ready.emplace_back(follower->second, std::exchange(lane_taken, true) ? streams++ : lane);
            }
        }
    }
}

}  // namespace graphstep::fake
