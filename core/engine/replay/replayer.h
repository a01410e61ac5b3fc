#pragma once

#include <ATen/core/Generator.h>

#include <functional>
#include <stdexcept>

#include "core/engine/replay/plan.h"
#include "core/engine/values/memory.h"

namespace graphstep {

/// An op could not be replayed. The message names it.
class ReplayError : public std::runtime_error {
public:
    enum class Cause {
        shape,    ///< its result does not have the recorded shape
        raised,   ///< its kernel threw
        capture,  ///< the capture lacks something that it needs
    };
    ReplayError(Cause why, OpId where, const std::string& message)
        : std::runtime_error(message), cause(why), op(where) {}

    Cause cause;
    OpId op;
};

/// `why` follows the op's name.
ReplayError replay_error(const ReplayPlan& plan, OpId id, ReplayError::Cause cause, const std::string& why);

/// Runs a recorded run's ops with no model code. It never writes memory that anything else refers to,
/// so a copy of it is a checkpoint, and the state that it started from stays as it was.
class Replayer {
public:
    Replayer(const ReplayPlan& plan, RunState state) : plan_(&plan), state_(std::move(state)) {}

    const ReplayPlan& plan() const { return *plan_; }
    /// How many ops have run.
    OpId position() const { return position_; }
    bool at_end() const { return position_ == std::ssize(plan_->run().ops); }

    /// Throws `ReplayError` if the op fails, and `InputError` if it is refused. The values are then
    /// undefined.
    void step();
    /// `after_op` is called with each op's id once it has run.
    void run_to(OpId position, const std::function<void(OpId)>& after_op = {});
    /// Runs one op wherever the replay is, and frees nothing. Threads may do so at once for ops that do not
    /// depend on each other. A `stand_in` takes the place of operands whose values the op does not use.
    /// `arguments`, unless null, are used in place of ones built from the state.
    void run_alone(OpId id, const Memory* stand_in = nullptr, const torch::jit::Stack* arguments = nullptr);
    /// Goes back to the first op but keeps the state, as a second launch of a CUDA graph does.
    void restart();

    /// False before the tensor is made, and once the op after its last use has run.
    bool has_value(TensorId tensor) const;
    at::Tensor value(TensorId tensor) const;
    /// Throws `InputError` unless the shape and dtype are the recorded ones.
    void set_value(TensorId tensor, const at::Tensor& values);
    RunState& state() { return state_; }
    const RunState& state() const { return state_; }

    enum class Purpose {
        /// Zeroes new memory, and waits for a GPU after each op, so that values repeat and errors name their
        /// op.
        debugging,
        speed,
        /// For a graph or a launcher: it writes in place whatever else refers to the memory.
        capture,
    };
    Purpose purpose = Purpose::debugging;
    /// A compiled kernel's results are replaced by those of its `CompiledKernel::eager`.
    bool runs_kernels_eagerly = false;
    /// For `Purpose::capture`: by entry of `Run::generators`, the one to draw from as it stands.
    std::vector<at::Generator> graph_generators;

private:
    void execute(const Op& op, const Memory* stand_in, const torch::jit::Stack* arguments);
    void take_result(const Op& op, const Argument& recorded, const c10::IValue& result);

    const ReplayPlan* plan_;
    RunState state_;
    OpId position_ = 0;
};

}  // namespace graphstep
