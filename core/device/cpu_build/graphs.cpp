// Generators and graphs, which know of each other as PyTorch's do.

#include <ATen/EmptyTensor.h>
#include <c10/core/GeneratorImpl.h>
#include <torch/version.h>

#include <cstring>

#include "core/device/cpu_build/back_end.h"

namespace graphstep::cpu_build {

struct GeneratorState {
    /// What one graph's kernels read their seed and first offset from, and how far a launch advances.
    struct Draws {
        PhiloxState at_launch;
        std::uint64_t increment = 0;
    };

    PhiloxState philox{c10::default_rng_seed_val};
    std::map<const PoolGraph*, std::shared_ptr<Draws>> draws;
};

namespace {

constexpr std::uint64_t offset_increment = 4;
constexpr bool generators_register_themselves = TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 214;

/// Guards all generators' states, and the next.
std::recursive_mutex generators_mutex;

std::map<std::uint64_t, PoolGraph*>& graphs_by_capture() {
    static auto* const graphs = new std::map<std::uint64_t, PoolGraph*>;
    return *graphs;
}

void require_no_capture(const char* what) {
    TORCH_CHECK(!the_gpu().current()->capture, "Cannot call ", what, " during CUDA graph capture.");
}

struct PhiloxGenerator : c10::GeneratorImpl {
    explicit PhiloxGenerator(c10::DeviceIndex device)
        : GeneratorImpl({c10::kCUDA, device}, c10::DispatchKeySet(c10::DispatchKey::CUDA)) {}

    void set_current_seed(std::uint64_t seed) override {
        require_no_capture("CUDAGeneratorImpl::set_current_seed");
        state->philox = {seed, 0};
        was_seeded = true;
    }
    void set_offset(std::uint64_t offset) override {
        state->philox.offset = offset;
        was_seeded = true;
    }
    std::uint64_t get_offset() const override { return state->philox.offset; }
    std::uint64_t current_seed() const override { return state->philox.seed; }
    std::uint64_t seed() override {
        set_current_seed(c10::detail::getNonDeterministicRandom(true));
        return current_seed();
    }

    void set_state(const c10::TensorImpl& bytes) override {
        require_no_capture("CUDAGeneratorImpl::set_state");
        TORCH_CHECK(bytes.is_cpu() && bytes.numel() == sizeof(PhiloxState), "RNG state is wrong size");
        std::memcpy(&state->philox, bytes.data(), sizeof(PhiloxState));
        was_seeded = true;
    }

    c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
        require_no_capture("CUDAGeneratorImpl::current_seed");
        const at::TensorBase bytes = at::detail::empty_cpu({sizeof(PhiloxState)}, c10::kByte);
        std::memcpy(bytes.mutable_data_ptr(), &state->philox, sizeof(PhiloxState));
        return bytes.getIntrusivePtr();
    }

    void graphsafe_set_state(const c10::intrusive_ptr<c10::GeneratorImpl>& other) override {
        state = dynamic_cast<const PhiloxGenerator&>(*other).state;
    }
    c10::intrusive_ptr<c10::GeneratorImpl> graphsafe_get_state() const override {
        auto sharing = c10::make_intrusive<PhiloxGenerator>(device().index());
        sharing->state = state;
        return sharing;
    }

    GeneratorImpl* clone_impl() const override {
        auto* clone = new PhiloxGenerator(device().index());
        clone->state->philox = state->philox;
        return clone;
    }

    std::shared_ptr<GeneratorState> state = std::make_shared<GeneratorState>();
    bool was_seeded = true;
};

PhiloxGenerator& philox_generator(const at::Generator& generator) {
    TORCH_CHECK(generator.device().is_cuda(), "Expected a 'cuda' device type for generator but found '",
                generator.device().type(), "'");
    return *generator.get<PhiloxGenerator>();
}

}  // namespace

const at::Generator& default_generator(int device) {
    static auto* const generators = new std::map<int, at::Generator>;
    const std::scoped_lock lock(generators_mutex);
    at::Generator& generator = (*generators)[the_gpu().driver.legacy_stream(device).device];
    return generator = generator.defined() ? generator : new_generator(device);
}

at::Generator new_generator(int device) {
    return at::make_generator<PhiloxGenerator>(static_cast<c10::DeviceIndex>(device));
}

std::function<PhiloxState()> draw(const at::Generator& generator) {
    GeneratorState& state = *philox_generator(generator).state;
    const std::uint64_t capture = the_gpu().driver.capture_state(*the_gpu().current()).id;
    const std::scoped_lock lock(generators_mutex);
    if (capture == 0) {
        const PhiloxState now = state.philox;
        state.philox.offset += offset_increment;
        return [now] { return now; };
    }
    PoolGraph* const graph = graphs_by_capture().at(capture);
    if (generators_register_themselves) {
        graph->add_generator(generator);
    }
    TORCH_CHECK(state.draws.contains(graph),
                "Attempt to increase offset for a CUDA generator not in capture mode.");
    const std::shared_ptr<GeneratorState::Draws> draws = state.draws.at(graph);
    return [draws, offset = std::exchange(draws->increment, draws->increment + offset_increment)] {
        return PhiloxState{draws->at_launch.seed, draws->at_launch.offset + offset};
    };
}

bool reset_rnn_state(const at::Generator& generator) {
    return std::exchange(philox_generator(generator).was_seeded, false);
}

PoolId new_pool() {
    static std::atomic<PoolId> pools = 0;
    return ++pools;
}

PoolGraph::PoolGraph() : DriverGraph(the_gpu()), pool(new_pool()) {}

PoolGraph::~PoolGraph() {
    const std::scoped_lock lock(generators_mutex);
    graphs_by_capture().erase(capture_id_);
    for (const std::shared_ptr<GeneratorState>& state : generators_) {
        state->draws.erase(this);
    }
    if (capture_id_ != 0) {
        device_allocator().release_pool(pool);
    }
}

void PoolGraph::add_generator(const at::Generator& generator) {
    const std::shared_ptr<GeneratorState>& state = philox_generator(generator).state;
    const std::scoped_lock lock(generators_mutex);
    if (state->draws.emplace(this, std::make_shared<GeneratorState::Draws>()).second) {
        generators_.push_back(state);
    }
}

void PoolGraph::begin_in(device::CaptureMode mode) {
    add_generator(default_generator(device::DriverGpu::current_device()));
    DriverGraph::begin_in(mode);
    capture_id_ = graph().id;
    device_allocator().begin_capture(capture_id_, pool);
    const std::scoped_lock lock(generators_mutex);
    graphs_by_capture()[capture_id_] = this;
}

void PoolGraph::end() {
    device_allocator().end_capture(capture_id_);
    DriverGraph::end();
}

void PoolGraph::launch() {
    {
        const std::scoped_lock lock(generators_mutex);
        for (const std::shared_ptr<GeneratorState>& state : generators_) {
            GeneratorState::Draws& draws = *state->draws.at(this);
            draws.at_launch = state->philox;
            state->philox.offset += draws.increment;
        }
    }
    DriverGraph::launch();
}

}  // namespace graphstep::cpu_build
