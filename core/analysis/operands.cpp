#include "core/analysis/operands.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <set>

#include "core/analysis/op_knowledge.h"

namespace graphstep {
namespace {

constexpr std::size_t most_group_inputs = 8;

void add_outputs(const IdList& tensors, OpId position, std::vector<Operand>& operands) {
    for (std::size_t index = 0; index < tensors.size(); ++index) {
        operands.push_back({tensors.size() == 1 ? "result" : fmt::format("result {}", index), tensors[index],
                            position, true});
    }
}

std::vector<Operand> group_operands(const Run& run, const OutlineNode& node) {
    if (node.first_op == node.end_op) {
        return {};
    }
    std::vector<Operand> operands;
    const bool returned = node.kind == OutlineNode::Kind::module && !run.ops[node.first_op].backward &&
                          run.calls[node.call].end_op == node.end_op;
    add_outputs(returned ? run.calls[node.call].outputs : produced_tensors(run, run.ops[node.end_op - 1]),
                node.end_op, operands);
    std::set<StorageId> seen;
    std::set<std::int64_t> weights;
    for (OpId op = node.first_op; op < node.end_op && seen.size() < most_group_inputs; ++op) {
        for_each_tensor(run.ops[op].arguments, [&](const TensorRef& tensor) {
            const Storage& storage = run.storage_of(tensor.id);
            const bool from_outside =
                storage.origin == StorageOrigin::input ||
                (storage.origin == StorageOrigin::created && storage.first_op < node.first_op);
            if (from_outside && seen.insert(run.tensors[tensor.id].storage).second) {
                operands.push_back({seen.size() == 1 ? "input" : fmt::format("input {}", seen.size() - 1),
                                    tensor.id, node.first_op});
            } else if (storage.origin == StorageOrigin::state && node.tasks == 1 &&
                       weights.insert(storage.identity).second) {
                operands.push_back({"state", tensor.id, node.first_op});
            }
        });
    }
    return operands;
}

}  // namespace

std::vector<Operand> operands_of(const Symbols& symbols, const Run& run, OpId id) {
    const Op& op = run.ops[id];
    const Operator& called = symbols.operators[op.operator_id];
    const std::vector<TensorId> results = tensor_ids(op.results);
    std::vector<Operand> operands;
    add_outputs(results, id + 1, operands);
    for (std::size_t index = 0; index < operands.size(); ++index) {
        operands[index].is_scratch =
            op.kind == OpKind::allocation || (index > 0 && facts_of(called).has_scratch_results);
    }
    std::vector<Operand> inputs;
    for (std::size_t position = 0; position < op.arguments.size(); ++position) {
        const std::string& parameter = called.parameters[position];
        int element = 0;
        for_each_tensor(op.arguments[position], [&](const TensorRef& tensor) {
            const std::string role = op.arguments[position].as<TensorRef>() != nullptr
                                         ? parameter
                                         : fmt::format("{}[{}]", parameter, element++);
            inputs.push_back({role, tensor.id, id});
            if (op.finished && std::ranges::binary_search(op.writes, run.tensors[tensor.id].storage) &&
                std::ranges::count(results, tensor.id) == 0) {
                operands.push_back({role + ", after", tensor.id, id + 1, true});
            }
        });
    }
    operands.insert(operands.end(), inputs.begin(), inputs.end());
    return operands;
}

std::vector<Operand> operands_of(const Symbols& symbols, const Run& run, const OutlineNode& node) {
    return node.is_within_op() ? operands_of(symbols, run, node.first_op) : group_operands(run, node);
}

}  // namespace graphstep
