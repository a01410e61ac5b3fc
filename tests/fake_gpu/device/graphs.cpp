// Generators and graphs, which know of each other as PyTorch's do.

#include <ATen/EmptyTensor.h>

#include <cstring>

#include "core/base/hash.h"
#include "tests/fake_gpu/device/fake_device.h"

namespace graphstep::fake {
namespace {

struct Philox {
    std::uint64_t seed = c10::default_rng_seed_val;
    std::uint64_t offset = 0;
};

void require_no_capture() {
    TORCH_CHECK(!the_gpu().current()->capture,
                "Cannot read or set a generator's state during CUDA graph capture");
}

struct DeviceGenerator : c10::GeneratorImpl {
    DeviceGenerator() : GeneratorImpl(cuda_device, c10::DispatchKeySet(c10::DispatchKey::CUDA)) {}

    void set_current_seed(std::uint64_t seed) override {
        require_no_capture();
        state = {seed, 0};
        was_seeded = true;
    }
    void set_offset(std::uint64_t offset) override {
        state.offset = offset;
        was_seeded = true;
    }
    std::uint64_t get_offset() const override { return state.offset; }
    std::uint64_t current_seed() const override { return state.seed; }
    std::uint64_t seed() override { return state.seed; }

    void set_state(const c10::TensorImpl& bytes) override {
        require_no_capture();
        TORCH_CHECK(bytes.is_cpu() && bytes.numel() == sizeof state, "RNG state is wrong size");
        std::memcpy(&state, bytes.data(), sizeof state);
        was_seeded = true;
    }

    c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
        require_no_capture();
        const at::TensorBase bytes = at::detail::empty_cpu({sizeof state}, c10::kByte);
        std::memcpy(bytes.mutable_data_ptr(), &state, sizeof state);
        return bytes.getIntrusivePtr();
    }

    GeneratorImpl* clone_impl() const override {
        auto* clone = new DeviceGenerator;
        clone->state = state;
        return clone;
    }

    Philox state;
    bool was_seeded = true;
};

/// What a graph's kernels read their seed and first offset from, and how far one launch advances.
struct Draws {
    at::Generator generator;
    std::shared_ptr<Philox> at_launch = std::make_shared<Philox>();
    std::uint64_t count = 0;
};

std::vector<Draws>* draws_being_captured = nullptr;

class DeviceGraph : public FakeGraph {
public:
    using FakeGraph::FakeGraph;
    DeviceGraph(const DeviceGraph&) = delete;
    DeviceGraph& operator=(const DeviceGraph&) = delete;
    ~DeviceGraph() override {
        if (graph_.id != 0) {
            release_free_blocks(graph_.id);
        }
    }

    void add_generator(const at::Generator& generator) override { draws_.push_back({generator}); }

    void begin() override {
        FakeGraph::begin();
        remember_memory();
        draws_being_captured = &draws_;
    }

    void end() override {
        draws_being_captured = nullptr;
        forget_captured_work(graph_.id);
        FakeGraph::end();
    }

    void launch() override {
        for (Draws& draws : draws_) {
            Philox& state = draws.generator.get<DeviceGenerator>()->state;
            *draws.at_launch = state;
            state.offset += draws.count;
        }
        FakeGraph::launch();
    }

private:
    std::vector<Draws> draws_{{default_device_generator()}};
};

}  // namespace

const at::Generator& default_device_generator() {
    static const auto* const generator = new at::Generator(new_device_generator());
    return *generator;
}

at::Generator new_device_generator() {
    return at::make_generator<DeviceGenerator>();
}

std::function<std::uint64_t()> draw_seed(const at::Generator& generator) {
    TORCH_CHECK(generator.device().is_cuda(), "Expected a 'cuda' device type for generator but found 'cpu'");
    Philox& state = generator.get<DeviceGenerator>()->state;
    if (!the_gpu().current()->capture) {
        return [seed = mix(state.seed, state.offset++)] { return seed; };
    }
    const auto draws = std::ranges::find(*draws_being_captured, generator, &Draws::generator);
    TORCH_CHECK(draws != draws_being_captured->end(),
                "Attempt to increase offset for a CUDA generator not in capture mode.");
    return
        [base = draws->at_launch, offset = draws->count++] { return mix(base->seed, base->offset + offset); };
}

bool reset_rnn_state(const at::Generator& generator) {
    return std::exchange(generator.get<DeviceGenerator>()->was_seeded, false);
}

std::unique_ptr<CudaGraph> new_device_graph() {
    return std::make_unique<DeviceGraph>(the_gpu());
}

}  // namespace graphstep::fake
