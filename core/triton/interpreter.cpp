// Control flow, and finding each instruction's handler.

#include "core/triton/interpreter.h"

#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "core/trace/json.h"
#include "core/triton/elementwise.h"
#include "core/triton/machine.h"

namespace graphstep::triton {
namespace {

/// A loop that only polls memory this often waits for a program that has not begun.
constexpr std::int64_t most_polls = 1'000'000;

bool is_true(Machine& machine, ValueId condition) {
    // A reduction's function is given many elements at once.
    if (machine[condition].size() > 1) {
        throw Unsupported("branches inside the function of a reduction or a scan");
    }
    return machine[condition].front() != 0;
}

void run_for(Machine& machine, const Instruction& loop) {
    const std::span<const ValueId> arguments = loop.regions[0][0].arguments;
    const std::span<const ValueId> carried = arguments.subspan(1);
    const Element end = machine[loop.operands[1]].front();
    const Element step = machine[loop.operands[2]].front();
    machine.assign(carried, std::span(loop.operands).subspan(3));
    for (Element index = machine[loop.operands[0]].front(); index < end; index += step) {
        machine[arguments[0]] = {index};
        machine.assign(carried, machine.run(loop.regions[0]));
    }
    machine.assign(loop.results, carried);
}

void run_while(Machine& machine, const Instruction& loop) {
    machine.assign(loop.regions[0][0].arguments, loop.operands);
    std::span<const ValueId> tested;
    while (tested = machine.run(loop.regions[0]), is_true(machine, tested[0])) {
        if (machine.polls > most_polls) {
            throw Unsupported("waits for a later program of its grid");
        }
        machine.assign(loop.regions[1][0].arguments, tested.subspan(1));
        machine.assign(loop.regions[0][0].arguments, machine.run(loop.regions[1]));
    }
    machine.assign(loop.results, tested.subspan(1));
}

void run_if(Machine& machine, const Instruction& branch) {
    if (const std::size_t taken = is_true(machine, branch.operands[0]) ? 0 : 1;
        taken < branch.regions.size()) {
        machine.assign(branch.results, machine.run(branch.regions[taken]));
    }
}

void run_call(Machine& machine, const Instruction& call) {
    machine.assign(call.regions[0][0].arguments, call.operands);
    machine.assign(call.results, machine.run(call.regions[0]));
}

void run_assert(Machine& machine, const Instruction& assertion) {
    if (std::ranges::count(machine[assertion.operands[0]], 0) > 0) {
        throw KernelFault(assertion.text);
    }
}

void run_print(Machine& machine, const Instruction& print) {
    std::string line = fmt::format("pid ({}){}", fmt::join(machine.program_id, ", "), print.text);
    for (const ValueId value : print.operands) {
        const ElementType type = machine.type_of(value).element;
        for (const Element element : machine.expanded(value)) {
            line += type.is_real() ? fmt::format("{:f} ", real_of(element))
                                   : fmt::format("{} ", type.bits == 1 ? -element : element);
        }
    }
    fmt::print("{}\n", line);
}

Handler constant_handler(const Instruction& constant, ElementType type) {
    const std::string& text = constant.text;
    Elements value{text.starts_with("0x") ? decode(std::stoull(text, nullptr, 16), type)
                   : type.is_real()       ? element_of(Json::parse(text).get<double>())
                                          : std::stoll(text)};
    // Narrowing would saturate a float8 infinity, which is written in hex.
    if (!text.starts_with("0x")) {
        narrow(value, type);
    }
    return [value](Machine& machine, const Instruction& own) { machine[own.results[0]] = value; };
}

Handler elementwise_handler(ElementwiseOp op) {
    return [op = std::move(op)](Machine& machine, const Instruction& own) {
        ElementwiseCall call{
            {}, machine.type_of(own.operands[0]).element, machine.type_of(own.results[0]).element};
        std::size_t size = 1;
        for (std::size_t index = 0; index < call.operands.size(); ++index) {
            call.operands[index] = &machine[own.operands[index < own.operands.size() ? index : 0]];
            size = std::max(size, call.operands[index]->size());
        }
        machine[own.results[0]].resize(size);
        op(call, machine[own.results[0]]);
    };
}

Handler find_handler(const Instruction& instruction, const Program& program) {
    static const std::map<std::string, Handler> handlers{
        {"scf.for", run_for},
        {"scf.while", run_while},
        {"scf.if", run_if},
        {"tt.call", run_call},
        {"tt.assert", run_assert},
        {"tt.print", run_print},
        {"tt.get_program_id",
         [](Machine& machine, const Instruction& own) {
             machine[own.results[0]] = {machine.program_id.at(own.numbers[0])};
         }},
        {"tt.get_num_programs", [](Machine& machine, const Instruction& own) {
             machine[own.results[0]] = {machine.launch.grid.at(own.numbers[0])};
         }}};
    const std::string& name = instruction.name;
    if (const auto found = handlers.find(name); found != handlers.end()) {
        return found->second;
    }
    if (name == "arith.constant") {
        return constant_handler(instruction, program.values[instruction.results[0]].element);
    }
    if (ElementwiseOp op = find_elementwise_op(name)) {
        return elementwise_handler(std::move(op));
    }
    Handler handler = find_tensor_op(name);
    return handler ? handler : find_memory_op(name);
}

}  // namespace

Elements& Machine::expanded(ValueId value) {
    Elements& elements = values_[value];
    elements.resize(std::max(elements.size(), type_of(value).size), Element{elements.front()});
    return elements;
}

void Machine::assign(std::span<const ValueId> targets, std::span<const ValueId> sources) {
    assigned_.resize(std::max(assigned_.size(), targets.size()));
    for (std::size_t index = 0; index < targets.size(); ++index) {
        assigned_[index] = values_[sources[index]];
    }
    for (std::size_t index = 0; index < targets.size(); ++index) {
        values_[targets[index]].swap(assigned_[index]);
    }
}

std::span<const ValueId> Machine::run(const Region& region) {
    for (const Block* block = region.data();;) {
        for (const Instruction& instruction :
             std::span(block->instructions).first(block->instructions.size() - 1)) {
            handlers_[instruction.index](*this, instruction);
        }
        const Instruction& last = block->instructions.back();
        std::span<const ValueId> operands = last.operands;
        if (last.numbers.empty()) {
            return operands;
        }
        // A conditional branch has its condition first, and then the arguments of each of its two blocks.
        block = &region[last.numbers[0]];
        if (last.numbers.size() == 2) {
            const bool is_taken = is_true(*this, operands[0]);
            operands = operands.subspan(is_taken ? 1 : 1 + block->arguments.size());
            block = &region[last.numbers[is_taken ? 0 : 1]];
        }
        assign(block->arguments, operands);
    }
}

Interpreter::Interpreter(Program program)
    : program_(std::move(program)), handlers_(program_.instruction_count) {
    find_handlers(program_.body);
    find_handlers(program_.addresses);
}

void Interpreter::find_handlers(const Region& region) {
    for (const Block& block : region) {
        for (const Instruction& instruction :
             std::span(block.instructions).first(block.instructions.size() - 1)) {
            handlers_[instruction.index] = find_handler(instruction, program_);
            if (!handlers_[instruction.index]) {
                throw Unsupported("uses " + instruction.name);
            }
            std::ranges::for_each(instruction.regions, [this](const Region& inner) { find_handlers(inner); });
        }
    }
}

void Interpreter::run_programs(const Region& body, Machine& machine) const {
    const KernelLaunch& launch = machine.launch;
    const std::vector<ValueId>& parameters = body.front().arguments;
    for (std::size_t index = 0; index < parameters.size(); ++index) {
        narrow(machine[parameters[index]] = {launch.arguments.at(index).value},
               machine.type_of(parameters[index]).element);
    }
    auto& [x, y, z] = machine.program_id;
    for (z = 0; z < launch.grid[2]; ++z) {
        for (y = 0; y < launch.grid[1]; ++y) {
            for (x = 0; x < launch.grid[0]; ++x) {
                machine.polls = 0;
                machine.run(body);
            }
        }
    }
}

std::optional<Reaches> Interpreter::find_reaches(const KernelLaunch& launch) const {
    if (program_.addresses.empty()) {
        return std::nullopt;
    }
    Machine machine(program_, handlers_, launch);
    try {
        run_programs(program_.addresses, machine);
    } catch (const Unsupported&) {
        return std::nullopt;
    }
    return std::move(machine.reaches);
}

std::vector<BadAccess> Interpreter::run(const KernelLaunch& launch) const {
    Machine machine(program_, handlers_, launch);
    run_programs(program_.body, machine);
    const auto found = machine.bad_accesses | std::views::values;
    return {found.begin(), found.end()};
}

}  // namespace graphstep::triton
