#pragma once

#include <array>
#include <optional>

#include "core/trace/run.h"
#include "core/trace/symbols.h"

namespace graphstep {

/// Each of torch.distributed's operators is recorded as the one of its kind in this namespace.
inline constexpr std::string_view collective_namespace = "collective";
inline constexpr std::array collective_kinds{
    "all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast", "reduce",
    "gather",     "scatter",    "barrier",        "send",       "recv"};
inline constexpr std::string_view collective_parameters =
    "(Tensor(a!)[] outputs, Tensor[] inputs, Tensor[] received, str group, int[] ranks, str reduction, "
    "int peer, str call) -> ()";

/// In a process's log, the overload of a collective that runs on its back end's own stream.
inline constexpr const char* asynchronous_overload = "async";

/// What ranks must agree on in an exchange, tensors apart.
struct Exchange {
    /// One of `collective_kinds`.
    std::string kind;
    /// The process group's name, which is the same in each of its `ranks`. "0" is the whole job.
    std::string group;
    std::vector<std::int64_t> ranks;
    /// "sum"; empty for a kind that reduces nothing.
    std::string reduction;
    /// The root, or the other end of a send or a receive, as a rank of the job. `no_id` if there is none.
    int peer = no_id;

    /// Only two of the group's ranks take part.
    bool is_point_to_point() const { return kind == "send" || kind == "recv"; }
    bool operator==(const Exchange&) const = default;
};

/// A recorded collective. The recorder waits for it, so its op's time runs until every rank has come. Sends
/// and receives are not waited for.
struct Collective : Exchange {
    std::vector<TensorId> outputs;
    std::vector<TensorId> inputs;
    /// By output: the values that it was left with.
    std::vector<TensorId> received;
};

bool is_collective(const Operator& called);
bool is_asynchronous_collective(const Operator& called);
/// Empty for any other op.
std::optional<Collective> collective_of(const Symbols& symbols, const Op& op);

}  // namespace graphstep
