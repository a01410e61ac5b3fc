#pragma once

#include <optional>
#include <vector>

#include "core/trace/run.h"

// Where a tensor's values come from and go to. A position is the number of ops that have run.
namespace graphstep {

/// The positions at which a replay holds a tensor's memory, both included.
struct Lifetime {
    OpId first = 0;
    OpId last = 0;
};

/// `last` is the run's `last_uses`.
Lifetime lifetime_of(const Run& run, const std::vector<OpId>& last, TensorId tensor);

/// The last op before `position` that wrote into the tensor, through any view, or `no_id`.
OpId producer_of(const Run& run, TensorId tensor, OpId position);
/// The same for any part of a storage.
OpId producer_of(const Run& run, const Tensor& tensor, OpId position);
/// The ops from `position` on that read those values, up to the one that overwrites them all.
std::vector<OpId> consumers_of(const Run& run, TensorId tensor, OpId position);

struct Alias {
    TensorId tensor = no_id;
    /// The first op that takes or gives it.
    OpId op = no_id;
};

/// The other views of the tensor's storage.
std::vector<Alias> aliases_of(const Run& run, TensorId tensor);
/// The ops of the backward pass that belong to `forward` and launch work.
std::vector<OpId> backward_ops_of(const Run& run, OpId forward);

struct TensorAt {
    TensorId tensor = no_id;
    OpId position = 0;
    bool operator==(const TensorAt&) const = default;
};

/// The matching tensor in another run. `partners` aligns this run's ops with that one's.
std::optional<TensorAt> counterpart_of(const Run& run, TensorAt mine, const Run& other,
                                       const std::vector<OpId>& partners);

}  // namespace graphstep
