#pragma once

#include <ATen/core/Generator.h>

#include <memory>

#include "core/engine/replay/plan.h"
#include "core/engine/values/memory.h"

namespace graphstep {

/// The model's own memory and generators. Unlike a replayer, a launcher changes them in place.
struct LiveState {
    RunState values;
    /// By entry of `Run::generators`.
    std::vector<at::Generator> generators;
};

/// Runs a recorded run's ops again and again, as fast as it can. One thread may use it at a time.
class Launcher {
public:
    virtual ~Launcher() = default;

    /// `inputs` have the recorded sizes and dtypes, and each recorded input has a storage to itself. Returns
    /// the run's outputs. The first `kept` are the caller's; the next launch may overwrite the others.
    /// Throws `ReplayError`.
    virtual std::vector<at::Tensor> launch(std::vector<at::Tensor> inputs, std::size_t kept) = 0;
    /// The memory that a storage has in every launch. Empty if each launch gives it new memory.
    virtual Memory fixed_memory(StorageId /*storage*/) const { return {}; }
};

/// The plan must outlive either. The memory that `state` has for inputs is not used.
std::unique_ptr<Launcher> make_cpu_launcher(const ReplayPlan& plan, LiveState state);
/// A CUDA graph on at most `streams`. The memory that `state` has for inputs becomes the graph's own.
std::unique_ptr<Launcher> make_graph_launcher(const ReplayPlan& plan, LiveState state, int streams);

/// A new tensor for each of the run's outputs. `memory_of` is asked once for each storage.
std::vector<at::Tensor> output_tensors(const ReplayPlan& plan,
                                       const std::function<Memory(std::size_t port, StorageId)>& memory_of);

}  // namespace graphstep
