#pragma once

#include "core/device/driver/driver.h"

namespace graphstep::device {

/// What core/cuda is to the CUDA runtime, for a PyTorch that has none.
class DriverGpu : public Gpu {
public:
    explicit DriverGpu(DriverOptions options = {}) : driver(options) {}

    GpuFacts facts() override;
    std::string error_text(int code) override { return device::error_text(code); }
    void synchronize() override { driver.synchronize_device(current_device()); }
    void empty_cache() override { synchronize(); }
    void on_allocation(std::function<void(const BlockInfo&)> listener) override {
        allocation_listener = std::move(listener);
    }
    void free_workspaces(StreamHandle /*stream*/) override {}
    bool reset_rnn_state(const at::Generator& /*generator*/) override { fail(cuda_error::invalid_value); }

    StreamHandle new_stream() override { return &driver.new_stream(current_device()); }
    StreamHandle current_stream() override { return current()->is_legacy() ? nullptr : current(); }
    void set_current_stream(StreamHandle stream) override { current() = &stream_of(stream); }
    StreamHandle handle_of(int /*device*/, std::int64_t id) override {
        return id == 0 ? nullptr : &driver.stream(id);
    }
    EventHandle record(StreamHandle stream) override;
    void wait(StreamHandle stream, const EventHandle& event) override;
    CaptureState capture_state(StreamHandle stream) override {
        return driver.capture_state(stream_of(stream));
    }

    bool is_done(const EventHandle& event) override {
        return driver.is_done(*static_cast<Event*>(event.get()));
    }
    void synchronize_event(const EventHandle& event) override {
        driver.synchronize(*static_cast<Event*>(event.get()));
    }
    bool exchange_relaxed_mode(bool is_relaxed) override {
        return driver.exchange_thread_mode(is_relaxed ? CaptureMode::relaxed : CaptureMode::global) ==
               CaptureMode::relaxed;
    }

    std::shared_ptr<void> allocate(std::int64_t bytes, bool is_pinned) override;
    std::int64_t free_bytes() override {
        return static_cast<std::int64_t>(driver.memory.available(current_device()));
    }
    bool is_mapped(const void* address) override { return driver.memory.find(address).has_value(); }
    void copy(void* to, const void* from, std::int64_t bytes, StreamHandle stream) override;

    std::unique_ptr<CudaGraph> new_graph() override;
    std::unique_ptr<Profiler> start_profiler() override;

    Stream& stream_of(StreamHandle handle);
    /// This thread's device, and its stream on a device.
    static int& current_device();
    Stream*& current(int device = current_device());

    Driver driver;
    /// For the allocator above the driver to call.
    std::function<void(const BlockInfo&)> allocation_listener;

private:
    std::mutex mutex_;
    std::map<std::pair<std::thread::id, int>, Stream*> current_;
};

class DriverGraph : public CudaGraph {
public:
    explicit DriverGraph(DriverGpu& gpu) : gpu_(gpu) {}

    void add_generator(const at::Generator& /*generator*/) override { fail(cuda_error::invalid_value); }
    void begin() override {
        begin_in(leaves_other_threads_alone ? CaptureMode::this_thread : CaptureMode::global);
    }
    virtual void begin_in(CaptureMode mode);
    void end() override;
    std::size_t node_count() override { return graph().nodes.size(); }
    std::vector<NodeHandle> nodes() override;
    std::vector<NodeHandle> needs_of(NodeHandle node) override;
    CudaNode describe(NodeHandle node) override { return static_cast<Node*>(node)->work.description; }
    void instantiate() override;
    void set_enabled(NodeHandle node, bool enabled) override;
    void launch() override { gpu_.driver.launch(executable(), *gpu_.current()); }

    /// Only while the capture is active, or after it has succeeded.
    Graph& graph();
    Executable& executable();

protected:
    DriverGpu& gpu_;

private:
    /// Set during the capture.
    Stream* origin_ = nullptr;
    std::shared_ptr<Graph> captured_;
    std::optional<Executable> executable_;
};

}  // namespace graphstep::device
