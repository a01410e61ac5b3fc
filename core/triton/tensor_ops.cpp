// The ops that rearrange or combine the elements of a tensor.

#include <algorithm>
#include <numeric>

#include "core/triton/machine.h"

namespace graphstep::triton {
namespace {

using Shape = std::vector<std::int64_t>;

/// A shape as the lengths before an axis, of it, and after it.
struct AroundAxis {
    AroundAxis(const Shape& shape, std::int64_t axis)
        : outer(std::reduce(shape.begin(), shape.begin() + axis, std::size_t{1}, std::multiplies())),
          length(shape[axis]),
          inner(std::reduce(shape.begin() + axis + 1, shape.end(), std::size_t{1}, std::multiplies())) {}

    std::size_t outer;
    std::size_t length;
    std::size_t inner;
};

Shape strides_of(const Shape& shape) {
    Shape strides(shape.size());
    std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), std::int64_t{1}, std::multiplies());
    return strides;
}

Element* copy_strided(const Element* source, std::span<const std::int64_t> shape, const std::int64_t* strides,
                      Element* target) {
    for (std::int64_t index = 0, length = shape[0], stride = strides[0]; index < length; ++index) {
        if (shape.size() == 1) {
            *target++ = source[index * stride];
        } else {
            target = copy_strided(source + index * stride, shape.subspan(1), strides + 1, target);
        }
    }
    return target;
}

/// Gives the result the operand's elements, as seen through these strides.
void restride(Machine& machine, const Instruction& op, const Shape& strides) {
    const Elements& source = machine[op.operands[0]];
    Elements& result = machine[op.results[0]];
    if (source.size() == 1) {
        result = source;
    } else {
        result.resize(machine.type_of(op.results[0]).size);
        copy_strided(source.data(), machine.type_of(op.results[0]).shape, strides.data(), result.data());
    }
}

void run_broadcast(Machine& machine, const Instruction& op) {
    const Shape& shape = machine.type_of(op.operands[0]).shape;
    Shape strides = strides_of(shape);
    std::ranges::transform(shape, strides, strides.begin(),
                           [](auto length, auto stride) { return length == 1 ? 0 : stride; });
    restride(machine, op, strides);
}

void run_transpose(Machine& machine, const Instruction& op) {
    const Shape source = strides_of(machine.type_of(op.operands[0]).shape);
    Shape strides(source.size());
    std::ranges::transform(op.numbers, strides.begin(), [&](auto axis) { return source[axis]; });
    restride(machine, op, strides);
}

void run_range(Machine& machine, const Instruction& op) {
    Elements& result = machine[op.results[0]];
    result.resize(machine.type_of(op.results[0]).size);
    std::iota(result.begin(), result.end(), op.numbers[0]);
}

void run_cat(Machine& machine, const Instruction& op) {
    Elements& result = machine[op.results[0]] = machine.expanded(op.operands[0]);
    std::ranges::copy(machine.expanded(op.operands[1]), std::back_inserter(result));
}

void run_join(Machine& machine, const Instruction& op) {
    Elements& result = machine[op.results[0]];
    result.resize(machine.type_of(op.results[0]).size);
    for (std::size_t index = 0; index < result.size(); ++index) {
        result[index] = element_at(machine[op.operands[index % 2]], index / 2);
    }
}

void run_split(Machine& machine, const Instruction& op) {
    for (const int half : {0, 1}) {
        Elements& result = machine[op.results[half]];
        result.resize(machine.type_of(op.results[half]).size);
        for (std::size_t index = 0; index < result.size(); ++index) {
            result[index] = element_at(machine[op.operands[0]], 2 * index + half);
        }
    }
}

/// An index out of range gives 0. A GPU's result is undefined.
void run_gather(Machine& machine, const Instruction& op) {
    const AroundAxis source(machine.type_of(op.operands[0]).shape, op.numbers[0]);
    const AroundAxis target(machine.type_of(op.results[0]).shape, op.numbers[0]);
    Elements& result = machine[op.results[0]] = machine.expanded(op.operands[1]);
    for (std::size_t index = 0; index < result.size(); ++index) {
        const auto along = static_cast<std::size_t>(result[index]);
        const std::size_t row = index / (target.length * target.inner) * source.length + along;
        result[index] = along < source.length
                            ? element_at(machine[op.operands[0]], row * source.inner + index % target.inner)
                            : 0;
    }
}

void run_histogram(Machine& machine, const Instruction& op) {
    Elements& counts = machine[op.results[0]];
    counts.assign(machine.type_of(op.results[0]).size, 0);
    const Elements& values = machine.expanded(op.operands[0]);
    for (std::size_t index = 0; index < values.size(); ++index) {
        if (static_cast<std::size_t>(values[index]) < counts.size() &&
            (op.operands.size() == 1 || element_at(machine[op.operands[1]], index) != 0)) {
            ++counts[values[index]];
        }
    }
}

void run_dot(Machine& machine, const Instruction& op) {
    const ValueType& type = machine.type_of(op.results[0]);
    const std::size_t columns = type.shape.back();
    const std::size_t rows = type.shape[type.shape.size() - 2];
    const std::size_t depth = machine.type_of(op.operands[0]).shape.back();
    const Elements& left = machine.expanded(op.operands[0]);
    const Elements& right = machine.expanded(op.operands[1]);
    Elements& result = machine[op.results[0]] = machine.expanded(op.operands[2]);
    const auto multiply = [&](const auto& add_product) {
        for (std::size_t row = 0; row < type.size / columns; ++row) {
            Element* const sums = &result[row * columns];
            for (std::size_t inner = 0; inner < depth; ++inner) {
                const Element factor = left[row * depth + inner];
                const Element* const others = &right[(row / rows * depth + inner) * columns];
                for (std::size_t column = 0; column < columns; ++column) {
                    sums[column] = add_product(sums[column], factor, others[column]);
                }
            }
        }
    };
    if (type.element.is_real()) {
        multiply([](Element sum, Element a, Element b) {
            return element_of(real_of(sum) + real_of(a) * real_of(b));
        });
    } else {
        multiply([](Element sum, Element a, Element b) { return sum + a * b; });
    }
    narrow(result, type.element);
}

/// The rows `first`, `first + step` and so on, each of `inner` elements.
void take_rows(const Elements& source, std::size_t first, std::size_t step, std::size_t inner,
               Elements& target) {
    target.resize(source.size() / step);
    Element* next = target.data();
    for (std::size_t start = first * inner; start < source.size(); start += step * inner) {
        for (std::size_t index = 0; index < inner; ++index) {
            *next++ = source[start + index];
        }
    }
}

/// Combines neighbours until one is left. The function runs once for each halving, on all pairs together.
void run_reduce(Machine& machine, const Instruction& op) {
    const AroundAxis axis(machine.type_of(op.operands[0]).shape, op.numbers[0]);
    const std::vector<ValueId>& arguments = op.regions[0][0].arguments;
    const std::size_t count = op.results.size();
    for (std::size_t index = 0; index < count; ++index) {
        machine[op.results[index]] = machine.expanded(op.operands[index]);
    }
    for (std::size_t length = axis.length; length > 1; length /= 2) {
        for (std::size_t index = 0; index < 2 * count; ++index) {
            take_rows(machine[op.results[index % count]], index / count, 2, axis.inner,
                      machine[arguments[index]]);
        }
        machine.assign(op.results, machine.run(op.regions[0]));
        for (const ValueId result : op.results) {
            machine[result].resize(axis.outer * length / 2 * axis.inner, Element{machine[result].front()});
        }
    }
}

void run_scan(Machine& machine, const Instruction& op) {
    const AroundAxis axis(machine.type_of(op.operands[0]).shape, op.numbers[0]);
    const std::span<const ValueId> arguments = op.regions[0][0].arguments;
    const std::size_t count = op.results.size();
    for (std::size_t index = 0; index < count; ++index) {
        machine[op.results[index]] = machine.expanded(op.operands[index]);
    }
    for (std::size_t step = 0; step < axis.length; ++step) {
        const std::size_t row = op.numbers[1] != 0 ? axis.length - 1 - step : step;
        for (std::size_t index = 0; index < count; ++index) {
            take_rows(machine[op.results[index]], row, axis.length, axis.inner,
                      machine[arguments[step == 0 ? index : count + index]]);
        }
        if (step > 0) {
            machine.assign(arguments.first(count), machine.run(op.regions[0]));
        }
        for (std::size_t index = 0; index < count; ++index) {
            for (std::size_t at = 0; at < axis.outer * axis.inner; ++at) {
                machine[op.results[index]][(at / axis.inner * axis.length + row) * axis.inner +
                                           at % axis.inner] = element_at(machine[arguments[index]], at);
            }
        }
    }
}

}  // namespace

Handler find_tensor_op(const std::string& name) {
    static const std::map<std::string, Handler> handlers{
        {"reshape",
         [](Machine& machine, const Instruction& op) { machine[op.results[0]] = machine[op.operands[0]]; }},
        {"tt.broadcast", run_broadcast},
        {"tt.trans", run_transpose},
        {"tt.make_range", run_range},
        {"tt.cat", run_cat},
        {"tt.join", run_join},
        {"tt.split", run_split},
        {"tt.gather", run_gather},
        {"tt.histogram", run_histogram},
        {"tt.dot", run_dot},
        {"tt.reduce", run_reduce},
        {"tt.scan", run_scan}};
    const auto found = handlers.find(name);
    return found != handlers.end() ? found->second : Handler();
}

}  // namespace graphstep::triton
