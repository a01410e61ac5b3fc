#include "core/device/driver/driver_gpu.h"

#include <algorithm>
#include <cstring>

#include "core/gpu/virtual_limits.h"

namespace graphstep::device {
namespace {

class DriverProfiler : public Profiler {
public:
    explicit DriverProfiler(ActivityLog& log) : log_(log) { log.start(); }
    DriverProfiler(const DriverProfiler&) = delete;
    DriverProfiler& operator=(const DriverProfiler&) = delete;
    ~DriverProfiler() override { log_.stop(); }

    void push_mark(std::uint64_t mark) override { log_.push_mark(mark); }
    void pop_mark() override { log_.pop_mark(); }
    std::uint64_t node_id(NodeHandle node) override { return static_cast<Node*>(node)->id; }
    std::uint32_t executable_id(CudaGraph& graph) override {
        return dynamic_cast<DriverGraph&>(graph).executable().id;
    }
    Activity collect() override { return log_.take(); }

private:
    ActivityLog& log_;
};

}  // namespace

GpuFacts DriverGpu::facts() {
    return {virtual_gpu_name, static_cast<std::int64_t>(driver.memory.capacity()), "none", "none"};
}

Stream& DriverGpu::stream_of(StreamHandle handle) {
    return handle != nullptr ? *static_cast<Stream*>(handle) : driver.legacy_stream(current_device());
}

int& DriverGpu::current_device() {
    thread_local int device = 0;
    return device;
}

Stream*& DriverGpu::current(int device) {
    Stream& legacy = driver.legacy_stream(device);
    const std::scoped_lock lock(mutex_);
    return current_.try_emplace({std::this_thread::get_id(), device}, &legacy).first->second;
}

EventHandle DriverGpu::record(StreamHandle stream) {
    auto event = std::make_shared<Event>();
    driver.record(event, stream_of(stream));
    return event;
}

void DriverGpu::wait(StreamHandle stream, const EventHandle& event) {
    if (!event) {
        fail(cuda_error::invalid_value);
    }
    driver.wait(stream_of(stream), std::static_pointer_cast<Event>(event));
}

std::shared_ptr<void> DriverGpu::allocate(std::int64_t bytes, bool is_pinned) {
    return {driver.memory.allocate(is_pinned ? Allocation::pinned : current_device(), bytes),
            [this](void* address) { driver.memory.free(address); }};
}

void DriverGpu::copy(void* to, const void* from, std::int64_t bytes, StreamHandle stream) {
    driver.launch(stream_of(stream),
                  {{.kind = CudaNodeKind::copy, .bytes = bytes}, [=] { std::memcpy(to, from, bytes); }});
}

std::unique_ptr<CudaGraph> DriverGpu::new_graph() {
    return std::make_unique<DriverGraph>(*this);
}

std::unique_ptr<Profiler> DriverGpu::start_profiler() {
    if (driver.activity.is_on()) {
        throw GpuError(0, "another profiler holds CUPTI");
    }
    return std::make_unique<DriverProfiler>(driver.activity);
}

Graph& DriverGraph::graph() {
    Graph* const readable =
        origin_ != nullptr ? gpu_.driver.capturing_graph(*origin_).get() : captured_.get();
    if (readable == nullptr) {
        fail(cuda_error::invalid_value);
    }
    return *readable;
}

void DriverGraph::begin_in(CaptureMode mode) {
    gpu_.driver.begin_capture(*gpu_.current(), mode);
    origin_ = gpu_.current();
}

void DriverGraph::end() {
    origin_ = nullptr;
    captured_ = gpu_.driver.end_capture(*gpu_.current());
}

// Last first, since CUDA promises no order.
std::vector<NodeHandle> DriverGraph::nodes() {
    std::vector<NodeHandle> handles(node_count());
    std::ranges::transform(graph().nodes, handles.rbegin(), [](Node& node) { return &node; });
    return handles;
}

std::vector<NodeHandle> DriverGraph::needs_of(NodeHandle node) {
    graph();
    const std::vector<Node*>& needs = static_cast<Node*>(node)->needs;
    return {needs.rbegin(), needs.rend()};
}

void DriverGraph::instantiate() {
    if (!captured_) {
        fail(cuda_error::invalid_value);
    }
    executable_ = gpu_.driver.instantiate(captured_);
}

Executable& DriverGraph::executable() {
    if (!executable_) {
        fail(cuda_error::invalid_value);
    }
    return *executable_;
}

void DriverGraph::set_enabled(NodeHandle node, bool enabled) {
    executable().set_enabled(*static_cast<const Node*>(node), enabled);
}

}  // namespace graphstep::device
