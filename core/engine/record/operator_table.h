#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <memory>
#include <optional>
#include <vector>

#include "core/analysis/op_knowledge.h"

namespace graphstep {

/// What the recorder needs to know of an operator, worked out once.
struct OperatorInfo {
    struct Parameter {
        bool read = true;
        bool written = false;
        /// Written if the argument at `hidden_write_flag` is true.
        bool written_if_flag = false;
        /// What its tensors count as, if the run has not met them yet.
        StorageOrigin origin = StorageOrigin::state;
        /// Set for an integer that stands for a dtype, layout or memory format.
        std::optional<Named::Kind> enumeration;
    };

    Operator description;
    /// Assigned when it is first recorded.
    OperatorId id = no_id;
    std::vector<Parameter> parameters;
    int hidden_write_flag = no_id;
    std::size_t results = 0;
    int host_result = no_id;
    /// Profiler markers and hints to the allocator, which compute nothing; and torch.distributed's operators,
    /// which come back as graphstep's own.
    bool ignored = false;
    /// Written in terms of other operators. It reaches the recorder whole only without autograd.
    bool composite = false;
    /// One of PyTorch's or graphstep's own, whose schema can be trusted to show all its effects.
    bool built_in = false;
    bool allocates = false;
    /// Changes its argument's shape or storage, but no values.
    bool rearranges = false;
    /// Returns views of an argument without reading it.
    bool aliases = false;
    /// Marks a tensor that was just filled from Python or NumPy data.
    bool lifts = false;
    /// Can move values between the host and a GPU.
    bool transfers = false;
    bool may_be_random = false;
    /// The argument that, at 0, keeps an attention op from being random.
    int dropout_rate = no_id;
};

OperatorInfo describe_operator(const c10::OperatorHandle& handle);

/// False for an op that computes nothing, or that comes back as the plain ops that it is made of.
bool runs_whole(const OperatorInfo& info, const c10::OperatorHandle& handle, c10::DispatchKeySet below,
                const torch::jit::Stack& stack);

class OperatorTable {
public:
    OperatorInfo& operator[](const c10::OperatorHandle& handle);

private:
    ska::flat_hash_map<const void*, std::unique_ptr<OperatorInfo>> known_;
};

}  // namespace graphstep
