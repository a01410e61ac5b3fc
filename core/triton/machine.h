#pragma once

#include <map>

#include "core/triton/interpreter.h"

namespace graphstep::triton {

/// The state of one launch, as the instructions' handlers see it.
class Machine {
public:
    Machine(const Program& program, std::span<const Handler> handlers, const KernelLaunch& kernel_launch)
        : launch(kernel_launch), program_(program), handlers_(handlers), values_(program.values.size()) {}

    Elements& operator[](ValueId value) { return values_[value]; }
    const ValueType& type_of(ValueId value) const { return program_.values[value]; }
    /// With each element stored, even if all are the same.
    Elements& expanded(ValueId value);
    /// As if all were assigned at once.
    void assign(std::span<const ValueId> targets, std::span<const ValueId> sources);
    /// Returns the operands with which it ends. The arguments of its first block must have been set.
    std::span<const ValueId> run(const Region& region);

    const KernelLaunch& launch;
    Grid program_id{};
    /// By `Instruction::index`.
    std::map<int, BadAccess> bad_accesses;
    /// The atomics and volatile loads since this program last changed memory.
    std::int64_t polls = 0;
    Reaches reaches;
    /// How many addresses have gone into them.
    std::int64_t addresses_seen = 0;

private:
    const Program& program_;
    std::span<const Handler> handlers_;
    std::vector<Elements> values_;
    std::vector<Elements> assigned_;
};

/// Element `index` of a tensor, which may be held as a single one.
inline Element element_at(const Elements& elements, std::size_t index) {
    return elements[elements.size() > 1 ? index : 0];
}

// By `Instruction::name`, and each empty if that is not of its kind.
Handler find_tensor_op(const std::string& name);
Handler find_memory_op(const std::string& name);

}  // namespace graphstep::triton
