#pragma once

#include <functional>

#include "core/engine/record/recorder.h"
#include "core/trace/collective.h"

// The operators that collectives are recorded as. Their kernels need no process group: they write what was
// received when the op was recorded.
namespace graphstep {

/// One call of one of torch.distributed's operators.
struct CollectiveCall {
    Exchange exchange;
    /// The operator's name, with whatever else tells two calls apart: a tag, or the sizes of splits.
    std::string call;
    std::vector<at::Tensor> outputs;
    std::vector<at::Tensor> inputs;
};

/// `communicate` makes a recorded call again, for real, and waits for it.
void define_collective_ops(std::function<void(const CollectiveCall&)> communicate);

/// Records the op around `perform`, after which the outputs must hold their values.
void record_collective(Recorder& recorder, const CollectiveCall& call, const std::function<void()>& perform);

/// While it lives, this thread's replays really communicate, as those of a CUDA graph would.
class Communicating {
public:
    Communicating();
    Communicating(const Communicating&) = delete;
    Communicating& operator=(const Communicating&) = delete;
    ~Communicating();

private:
    bool outer_;
};

/// By collective of the run, in order, the memory of what it received.
std::vector<Memory> received_memory(const Run& run, const std::function<Memory(StorageId)>& memory_of);
/// Puts another run's in place of the run's own, where the sizes are the same.
void replace_received(const Run& run, RunState& state, const std::vector<Memory>& received);

}  // namespace graphstep
