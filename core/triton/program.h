#pragma once

#include <stdexcept>
#include <string>

#include "core/triton/numbers.h"

// A kernel in Triton's IR, which Triton's own front end has typed and inlined.
// python/graphstep/_compiled/triton_ir.py writes it as JSON, with the fields below.
namespace graphstep::triton {

/// The message completes "the kernel ...", as in "uses the type f4E2M1FN".
class Unsupported : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// An index into `Program::values`.
using ValueId = int;

struct ValueType {
    /// A pointer is an `i64`.
    ElementType element;
    ElementType pointee;
    std::vector<std::int64_t> shape;
    std::size_t size = 1;
};

struct Instruction;

struct Block {
    std::vector<ValueId> arguments;
    /// The last is a terminator, whose operands leave the block.
    std::vector<Instruction> instructions;
};

using Region = std::vector<Block>;

struct Instruction {
    /// "arith.addf"; "arith.cmpi slt"; "libdevice erf"
    std::string name;
    std::vector<ValueId> operands;
    std::vector<ValueId> results;
    /// Its axis, order, range or target blocks. For a memory access, the parameters that its pointer may come
    /// from.
    std::vector<std::int64_t> numbers;
    /// A constant's value, or a message.
    std::string text;
    /// For a memory access, a number for its line in the source.
    int place = 0;
    std::vector<Region> regions;
    /// The order in which the program lists it.
    int index = 0;
};

struct Program {
    std::vector<ValueType> values;
    /// The arguments of its first block are the kernel's parameters.
    Region body;
    int instruction_count = 0;
    /// Only what computes addresses and masks, with a "reach" in place of each access. It may be empty.
    Region addresses;
    /// The parameters whose addresses or masks depend on loaded values, and which `addresses` leaves out.
    std::vector<int> indexed_parameters;
};

/// Throws `Unsupported`. The text is trusted as code is.
Program parse_program(std::string_view json);

}  // namespace graphstep::triton
