// Pointers, loads, stores and atomics. Every access is checked against the storage of its pointer.

#include <algorithm>
#include <cstring>

#include "core/triton/elementwise.h"
#include "core/triton/machine.h"

namespace graphstep::triton {
namespace {

/// One instruction's accesses.
class Memory {
public:
    /// `mask` is the position of that operand, which the instruction may lack.
    Memory(Machine& machine, const Instruction& op, std::size_t mask, bool writes)
        : machine_(machine),
          op_(op),
          type_(machine.type_of(op.operands[0]).pointee),
          pointers_(machine[op.operands[0]]),
          mask_(mask < op.operands.size() ? &machine[op.operands[mask]] : nullptr),
          writes_(writes) {}

    /// Null if the element is masked or out of bounds.
    std::byte* find(std::size_t index) {
        if (is_masked(index)) {
            return nullptr;
        }
        const Element address = element_at(pointers_, index);
        std::byte* const found = find_in(latest_, address);
        return found != nullptr ? found : search(address);
    }
    bool is_masked(std::size_t index) const { return mask_ != nullptr && element_at(*mask_, index) == 0; }

    Element load(const std::byte* at) const {
        return decode(type_.bits == 32   ? read<std::uint32_t>(at)
                      : type_.bits == 64 ? read<std::uint64_t>(at)
                      : type_.bits == 16 ? read<std::uint16_t>(at)
                                         : read<std::uint8_t>(at),
                      type_);
    }
    void store(std::byte* at, Element value) const {
        const std::uint64_t bits = encode(value, type_);
        type_.bits == 32 ? std::memcpy(at, &bits, 4) : std::memcpy(at, &bits, type_.bytes());
        machine_.polls = 0;
    }

private:
    template <typename Bits>
    static std::uint64_t read(const std::byte* at) {
        Bits bits;
        std::memcpy(&bits, at, sizeof bits);
        return bits;
    }

    std::byte* find_in(std::span<std::byte> storage, Element address) const {
        const std::uint64_t offset = address - reinterpret_cast<std::uintptr_t>(storage.data());
        return offset < storage.size() && offset + type_.bytes() <= storage.size() ? storage.data() + offset
                                                                                   : nullptr;
    }

    std::byte* search(Element address) {
        const KernelLaunch& launch = machine_.launch;
        for (const std::int64_t parameter : op_.numbers) {
            if (std::byte* const found = find_in(latest_ = launch.arguments[parameter].storage, address)) {
                return found;
            }
        }
        if (op_.numbers.empty()) {
            if (!launch.is_mapped) {
                throw Unsupported("makes pointers from integers");
            }
            auto* const at = std::bit_cast<std::byte*>(address);
            return launch.is_mapped({at, static_cast<std::size_t>(type_.bytes())})
                       ? at
                       : throw KernelFault("illegal memory access");
        }
        const auto& [pointer, storage] = launch.arguments[op_.numbers[0]];
        const auto elements_to = [&, from = pointer](std::uint64_t to) {
            return static_cast<Element>(to - from) / type_.bytes();
        };
        const auto begin = reinterpret_cast<std::uintptr_t>(storage.data());
        machine_.bad_accesses.try_emplace(op_.index, static_cast<int>(op_.numbers[0]), writes_,
                                          elements_to(address), elements_to(begin),
                                          elements_to(begin + storage.size()), op_.place);
        return nullptr;
    }

    Machine& machine_;
    const Instruction& op_;
    ElementType type_;
    const Elements& pointers_;
    const Elements* mask_;
    bool writes_;
    std::span<std::byte> latest_;
};

void run_add_pointer(Machine& machine, const Instruction& op) {
    const Elements& pointers = machine[op.operands[0]];
    const Elements& offsets = machine[op.operands[1]];
    const std::uint64_t bytes = machine.type_of(op.operands[0]).pointee.bytes();
    Elements& result = machine[op.results[0]];
    result.resize(std::max(pointers.size(), offsets.size()));
    for (std::size_t index = 0; index < result.size(); ++index) {
        result[index] =
            static_cast<Element>(element_at(pointers, index) + element_at(offsets, index) * bytes);
    }
}

void run_load(Machine& machine, const Instruction& op) {
    Memory memory(machine, op, 1, false);
    const Elements none{0};
    const Elements& other = op.operands.size() > 2 ? machine[op.operands[2]] : none;
    Elements& result = machine[op.results[0]];
    result.resize(std::ranges::all_of(op.operands, [&](ValueId value) { return machine[value].size() == 1; })
                      ? 1
                      : machine.type_of(op.results[0]).size);
    for (std::size_t index = 0; index < result.size(); ++index) {
        const std::byte* const at = memory.find(index);
        result[index] = at != nullptr             ? memory.load(at)
                        : memory.is_masked(index) ? element_at(other, index)
                                                  : 0;
    }
}

void run_store(Machine& machine, const Instruction& op) {
    Memory memory(machine, op, 2, true);
    const Elements& values = machine[op.operands[1]];
    for (std::size_t index = 0, size = machine.type_of(op.operands[0]).size; index < size; ++index) {
        if (std::byte* const at = memory.find(index)) {
            memory.store(at, element_at(values, index));
        }
    }
}

/// `update` is given the index and the old element, and returns the new one.
void run_atomic(Machine& machine, const Instruction& op, std::size_t mask, const auto& update) {
    Memory memory(machine, op, mask, true);
    Elements& result = machine[op.results[0]];
    result.assign(machine.type_of(op.results[0]).size, 0);
    ++machine.polls;
    for (std::size_t index = 0; index < result.size(); ++index) {
        if (std::byte* const at = memory.find(index)) {
            result[index] = memory.load(at);
            if (const Element updated = update(index, result[index]); updated != result[index]) {
                memory.store(at, updated);
            }
        }
    }
}

void run_compare_and_swap(Machine& machine, const Instruction& op) {
    run_atomic(machine, op, op.operands.size(), [&](std::size_t index, Element old) {
        return old == element_at(machine[op.operands[1]], index) ? element_at(machine[op.operands[2]], index)
                                                                 : old;
    });
}

/// Its operands are the pointers and perhaps a mask. Its numbers are the parameter, and whether it reads and
/// writes.
void run_reach(Machine& machine, const Instruction& op) {
    constexpr std::int64_t most_addresses = 1 << 20;
    const ValueType& type = machine.type_of(op.operands[0]);
    machine.addresses_seen += static_cast<std::int64_t>(type.size);
    if (machine.addresses_seen > most_addresses) {
        throw Unsupported("has too many addresses to follow");
    }
    const auto parameter = static_cast<int>(op.numbers[0]);
    const Memory memory(machine, op, 1, false);
    const Elements& pointers = machine[op.operands[0]];
    for (const bool writes : {false, true}) {
        Reach& reach = machine.reaches[{parameter, writes}];
        for (std::size_t index = 0; op.numbers[writes ? 2 : 1] != 0 && index < type.size; ++index) {
            if (!memory.is_masked(index)) {
                const Element offset =
                    element_at(pointers, index) - machine.launch.arguments[parameter].value;
                reach = {std::min(reach.begin, offset), std::max(reach.end, offset + type.pointee.bytes()),
                         reach.used_bytes + type.pointee.bytes()};
            }
        }
    }
}

/// Without `combine`, it exchanges.
Handler read_modify_write(ElementwiseOp combine) {
    return [combine = std::move(combine)](Machine& machine, const Instruction& op) {
        const ElementType type = machine.type_of(op.results[0]).element;
        Elements stored(1);
        Elements given(1);
        Elements combined(1);
        run_atomic(machine, op, 2, [&](std::size_t index, Element old) {
            stored[0] = old;
            combined[0] = given[0] = element_at(machine[op.operands[1]], index);
            if (combine) {
                combine({{&stored, &given, &stored}, type, type}, combined);
            }
            return combined[0];
        });
    };
}

}  // namespace

Handler find_memory_op(const std::string& name) {
    static const std::map<std::string, Handler> handlers{
        {"tt.addptr", run_add_pointer},
        {"tt.load", run_load},
        {"tt.load volatile",
         [](Machine& machine, const Instruction& op) { ++machine.polls, run_load(machine, op); }},
        {"tt.store", run_store},
        {"reach", run_reach},
        {"tt.atomic_cas", run_compare_and_swap},
        {"tt.atomic_rmw exch", read_modify_write({})},
        {"tt.atomic_rmw add", read_modify_write(find_elementwise_op("arith.addi"))},
        {"tt.atomic_rmw fadd", read_modify_write(find_elementwise_op("arith.addf"))},
        {"tt.atomic_rmw and", read_modify_write(find_elementwise_op("arith.andi"))},
        {"tt.atomic_rmw or", read_modify_write(find_elementwise_op("arith.ori"))},
        {"tt.atomic_rmw xor", read_modify_write(find_elementwise_op("arith.xori"))},
        {"tt.atomic_rmw max", read_modify_write(find_elementwise_op("arith.maxsi"))},
        {"tt.atomic_rmw min", read_modify_write(find_elementwise_op("arith.minsi"))},
        {"tt.atomic_rmw umax", read_modify_write(find_elementwise_op("arith.maxui"))},
        {"tt.atomic_rmw umin", read_modify_write(find_elementwise_op("arith.minui"))}};
    const auto found = handlers.find(name);
    return found != handlers.end() ? found->second : Handler();
}

}  // namespace graphstep::triton
