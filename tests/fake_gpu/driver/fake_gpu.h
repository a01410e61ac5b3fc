#pragma once

#include <mutex>

#include "tests/fake_gpu/driver/fake_driver.h"

namespace graphstep::fake {

/// What core/cuda is to the real driver.
class FakeGpu : public Gpu {
public:
    GpuFacts facts() override { return {"Fake GPU for tests", 1'000'000'000, "none", "none"}; }
    std::string error_text(int code) override { return Driver::error_text(code); }
    void synchronize() override { driver.synchronize_device(); }
    void empty_cache() override { driver.synchronize_device(); }
    void free_workspaces(StreamHandle /*stream*/) override {}
    bool reset_rnn_state(const at::Generator& /*generator*/) override { Driver::fail(1); }

    StreamHandle new_stream() override { return &driver.new_stream(); }
    StreamHandle current_stream() override { return current()->number == 0 ? nullptr : current(); }
    void set_current_stream(StreamHandle stream) override { current() = &stream_of(stream); }
    EventHandle record(StreamHandle stream) override;
    void wait(StreamHandle stream, const EventHandle& event) override;
    CaptureState capture_state(StreamHandle stream) override;

    std::unique_ptr<CudaGraph> new_graph() override;
    std::unique_ptr<Profiler> start_profiler() override;

    Stream& stream_of(StreamHandle handle) {
        return handle != nullptr ? *static_cast<Stream*>(handle) : driver.stream(0);
    }

    /// This thread's stream.
    Stream*& current() {
        const std::scoped_lock lock(mutex_);
        return current_.try_emplace(std::this_thread::get_id(), &driver.stream(0)).first->second;
    }

    Driver driver;
    bool profiler_held = false;
    /// Of each batch, the profiler loses this many records of work, and garbles the ids of as many more.
    int spoilt_records = 0;

private:
    std::mutex mutex_;
    std::map<std::thread::id, Stream*> current_;
};

class FakeGraph : public CudaGraph {
public:
    explicit FakeGraph(FakeGpu& gpu) : gpu_(gpu) {}

    void add_generator(const at::Generator& /*generator*/) override { Driver::fail(1); }
    void begin() override;
    void end() override;
    std::size_t node_count() override { return readable().nodes.size(); }
    std::vector<NodeHandle> nodes() override;
    std::vector<NodeHandle> needs_of(NodeHandle node) override;
    CudaNode describe(NodeHandle node) override { return static_cast<Node*>(node)->work.description; }
    void instantiate() override;
    void set_enabled(NodeHandle node, bool enabled) override;
    void launch() override { gpu_.driver.launch(executable(), *gpu_.current()); }

    Executable& executable();

protected:
    FakeGpu& gpu_;
    Graph graph_;

private:
    /// Only while the capture is active, or after it has succeeded.
    Graph& readable();

    std::weak_ptr<OpenCapture> capture_;
    bool succeeded_ = false;
    std::optional<Executable> executable_;
};

}  // namespace graphstep::fake
