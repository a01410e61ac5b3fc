#include "tests/fake_gpu/driver/fake_gpu.h"

#include <algorithm>
#include <utility>

namespace graphstep::fake {
namespace {

class FakeProfiler : public Profiler {
public:
    explicit FakeProfiler(FakeGpu& gpu) : gpu_(gpu) { gpu.driver.activity.emplace(); }
    FakeProfiler(const FakeProfiler&) = delete;
    FakeProfiler& operator=(const FakeProfiler&) = delete;
    ~FakeProfiler() override { gpu_.driver.activity.reset(); }

    void push_mark(std::uint64_t mark) override { gpu_.driver.marks.push_back(mark); }
    void pop_mark() override { gpu_.driver.marks.pop_back(); }
    std::uint64_t node_id(NodeHandle node) override { return static_cast<Node*>(node)->id; }
    std::uint32_t executable_id(CudaGraph& graph) override {
        return dynamic_cast<FakeGraph&>(graph).executable().id;
    }

    Activity collect() override {
        Activity activity = std::exchange(*gpu_.driver.activity, {.clones = gpu_.driver.activity->clones});
        std::ranges::reverse(activity.records);
        int spoilt = 0;
        for (ActivityRecord& record : activity.records) {
            if (record.kind == GpuEventKind::host_call || ++spoilt > 2 * gpu_.spoilt_records) {
                continue;
            }
            if (spoilt <= gpu_.spoilt_records) {
                record.start_ns = record.end_ns = 0;
            } else {
                record.node_id = record.node_id != 0 ? ~record.node_id : 0;
                record.correlation = 0;
            }
        }
        return activity;
    }

private:
    FakeGpu& gpu_;
};

}  // namespace

EventHandle FakeGpu::record(StreamHandle stream) {
    auto event = std::make_shared<Event>();
    driver.record(*event, stream_of(stream));
    return event;
}

void FakeGpu::wait(StreamHandle stream, const EventHandle& event) {
    if (!event) {
        Driver::fail(1);
    }
    driver.wait(stream_of(stream), *static_cast<const Event*>(event.get()));
}

CaptureState FakeGpu::capture_state(StreamHandle stream) {
    const Stream& asked = stream_of(stream);
    if (!asked.capture || asked.capture->invalidated) {
        return {asked.capture ? CaptureState::Status::invalidated : CaptureState::Status::none};
    }
    return {CaptureState::Status::active,
            asked.capture->graph->id,
            {asked.frontier.begin(), asked.frontier.end()}};
}

std::unique_ptr<CudaGraph> FakeGpu::new_graph() {
    return std::make_unique<FakeGraph>(*this);
}

std::unique_ptr<Profiler> FakeGpu::start_profiler() {
    if (profiler_held || driver.activity) {
        throw GpuError(0, "another profiler holds CUPTI");
    }
    return std::make_unique<FakeProfiler>(*this);
}

Graph& FakeGraph::readable() {
    if (const std::shared_ptr<OpenCapture> capture = capture_.lock();
        capture ? capture->invalidated : !succeeded_) {
        Driver::fail(1);
    }
    return graph_;
}

void FakeGraph::begin() {
    gpu_.driver.begin_capture(*gpu_.current(), graph_,
                              leaves_other_threads_alone ? CaptureMode::this_thread : CaptureMode::global);
    capture_ = gpu_.current()->capture;
}

void FakeGraph::end() {
    gpu_.driver.end_capture(*gpu_.current());
    succeeded_ = true;
}

// Last first, since CUDA promises no order.
std::vector<NodeHandle> FakeGraph::nodes() {
    std::vector<NodeHandle> handles(readable().nodes.size());
    std::ranges::transform(graph_.nodes, handles.rbegin(), [](Node& node) { return &node; });
    return handles;
}

std::vector<NodeHandle> FakeGraph::needs_of(NodeHandle node) {
    readable();
    const std::vector<Node*>& needs = static_cast<Node*>(node)->needs;
    return {needs.rbegin(), needs.rend()};
}

void FakeGraph::instantiate() {
    if (!succeeded_) {
        Driver::fail(1);
    }
    executable_ = gpu_.driver.instantiate(graph_);
}

Executable& FakeGraph::executable() {
    if (!executable_) {
        Driver::fail(1);
    }
    return *executable_;
}

void FakeGraph::set_enabled(NodeHandle handle, bool enabled) {
    const auto* node = static_cast<const Node*>(handle);
    if (!node->work.description.can_be_disabled()) {
        Driver::fail(1);
    }
    if (enabled) {
        executable().disabled.erase(node);
    } else {
        executable().disabled.insert(node);
    }
}

}  // namespace graphstep::fake
