#pragma once

#include <memory>

#include "core/rules/program/program_state.h"

namespace graphstep {

/// Why some bytes do not hold what the program means them to.
struct UnsetSource {
    enum class Kind { uninitialized, unreplayed, stale };
    Kind kind = Kind::uninitialized;
    AllocationId allocation = 0;
    /// Where the memory was made, or where it was filled only in part.
    StackId stack = no_id;
    /// The graph that has not been replayed.
    GraphId graph = no_id;
    bool operator==(const UnsetSource&) const = default;
};

/// The bytes of one allocation that are certain to come from such a source.
struct Unset {
    UnsetSource source;
    ByteSet bytes;
    /// If an index chose the bytes that were filled, `bytes` has the right amount in made-up places. It then
    /// holds only for an op that reads all of these.
    std::optional<Span> somewhere_in;
    /// The last graph that they went through, and the first op that used them outside a graph.
    GraphId graph = no_id;
    StackId first_read = no_id;
    /// The op that spread them over the whole of a result.
    StackId spread_at = no_id;
    bool operator==(const Unset&) const = default;
};

/// An op through which such values do harm.
struct UnsetUse {
    enum class Kind { result, index, state };
    Kind kind = Kind::result;
    Unset values;
    OperatorId operator_id = no_id;
    StackId stack = no_id;
};

/// Follows unset values from op to op.
class UnsetBytes {
public:
    /// `replayed` is the graph that runs the op, if one does.
    std::optional<UnsetUse> run(const OpLaunch& op, StackId stack, GraphId replayed,
                                const ProgramState& state);

    std::unordered_map<AllocationId, Unset> by_allocation;

private:
    /// An operand that has some.
    struct Operand {
        std::size_t position;
        Unset unset;
        bool is_whole;
        std::vector<TensorSlice> slices;
    };

    void note_if_uniform(const OpLaunch& op, const Operator& called);
    std::vector<Operand> unset_operands(const OpLaunch& op) const;
    void fill_selected(const OpLaunch& op, const Operator& called);
    /// Returns whether they reach all of that result.
    bool pass_on(const Operand& operand, const std::vector<Operand>& operands, const OpLaunch& op,
                 const Operator& called, std::size_t write, StackId stack);

    /// In a replay, the tensors whose elements are all the same, and which so mask nothing.
    std::set<AllocationId> uniform_;
};

}  // namespace graphstep
