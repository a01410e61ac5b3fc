#include "core/engine/compare/noise.h"

#include <cmath>

#include "core/analysis/tolerance.h"
#include "core/engine/compare/float64_twin.h"
#include "core/engine/compare/replay_comparison.h"
#include "core/engine/values/compare.h"

namespace graphstep {
namespace {

constexpr int most_noise_rounds = 8;
/// Atomics often come in the same order twice, so one quiet round does not show that there is no noise.
constexpr int quiet_noise_rounds = 3;
constexpr int repeats_of_one_op = 4;

/// Raises the noise in `values` to what two more replays show, and says whether they differ at all.
bool compare_two_replays(ValueComparison& values, const Replayer& start) {
    const Run& run = start.plan().run();
    Replayer first = start;
    Replayer second = start;
    bool differ = false;
    const auto distance = [&](TensorId tensor) {
        const double found = deviation(first.value(tensor), second.value(tensor)).largest;
        differ |= found > 0;
        return found;
    };
    const auto run_both_to = [&](OpId position) {
        first.run_to(position);
        second.run_to(position);
    };
    for (OpError& error : values.ops) {
        run_both_to(error.op + 1);
        error.noise = std::max(error.noise, distance(compared_tensor(run, run.ops[error.op])) / error.scale);
    }
    if (!values.outputs.empty()) {
        run_both_to(static_cast<OpId>(run.ops.size()));
    }
    for (OutputError& output : values.outputs) {
        output.noise = std::max(output.noise,
                                distance(std::ranges::find(run.outputs, output.name, &Port::name)->tensor));
    }
    return differ;
}

/// How far `tensor` moves when the op that `before` is about to run is repeated on the same operands.
Deviation own_noise(const Replayer& before, TensorId tensor) {
    const auto result = [&] {
        Replayer replayer = before;
        replayer.step();
        return replayer.value(tensor);
    };
    const at::Tensor first = result();
    Deviation farthest;
    for (int repeat = 1; repeat < repeats_of_one_op; ++repeat) {
        farthest = std::max(
            farthest, deviation(first, result()),
            [](const Deviation& left, const Deviation& right) { return left.largest < right.largest; });
    }
    return farthest;
}

/// The smallest is taken, since a mask of huge numbers would excuse anything.
double smallest_operand_scale(const Replayer& before, const Op& op) {
    double smallest = 0;
    for (const TensorId operand : tensor_ids(op.arguments)) {
        const bool rounds = epsilon_of(before.plan().run().tensors[operand].dtype) > 0;
        const double scale = rounds && before.has_value(operand) ? scale_of(before.value(operand)) : 0;
        smallest = smallest == 0 || (scale > 0 && scale < smallest) ? scale : smallest;
    }
    return smallest;
}

/// Rounding stays in the last digits of a result. A sum whose terms cancel has no other digits, but its noise
/// is small beside those terms, and all but gone in float64.
bool varies_by_rounding_only(const Float64Twin& twin, TensorId tensor, const OpError* seen) {
    const Replayer& before = twin.native();
    const Run& run = before.plan().run();
    const double last_digits = std::sqrt(epsilon_of(run.tensors[tensor].dtype));
    Deviation noise = own_noise(before, tensor);
    if (seen != nullptr && seen->inputs_agree && seen->noise * seen->scale > noise.largest) {
        noise = {1, seen->noise * seen->scale, seen->scale};
    }
    return noise.relative() <= last_digits ||
           (noise.largest <= last_digits * smallest_operand_scale(before, run.ops[before.position()]) &&
            (!twin.exact() || own_noise(*twin.exact(), tensor).largest <= last_digits * noise.largest));
}

/// ATen's kernels keep no state, so only custom ops are repeated.
OpId count_stateless_ops(const ValueComparison& values, const Replayer& start) {
    const Run& run = start.plan().run();
    Float64Twin twin(start);
    for (OpId id = 0; id < std::ssize(run.ops); ++id) {
        const Op& op = run.ops[id];
        if (!op.finished || start.plan().symbols().operators[op.operator_id].name.starts_with("aten::")) {
            continue;
        }
        twin.run_to(id);
        const auto seen = std::ranges::find(values.ops, id, &OpError::op);
        for (const Argument::List* tensors : {&op.results, &op.arguments}) {
            for (const TensorId tensor : tensor_ids(*tensors)) {
                const bool is_compared = seen != values.ops.end() && tensor == compared_tensor(run, op);
                if (std::ranges::binary_search(op.writes, run.tensors[tensor].storage) &&
                    !varies_by_rounding_only(twin, tensor, is_compared ? &*seen : nullptr)) {
                    return id;
                }
            }
        }
    }
    return static_cast<OpId>(run.ops.size());
}

}  // namespace

void measure_noise(ValueComparison& values, const Replayer& start) {
    bool noisy = false;
    for (int round = 1; round <= most_noise_rounds; ++round) {
        if (compare_two_replays(values, start)) {
            noisy = true;
            values.stateless_ops = count_stateless_ops(values, start);
        }
        const ValueVerdict verdict = classify_difference(values, start.plan().symbols(), start.plan().run());
        const bool has_hidden_state = noisy && values.stateless_ops < std::ssize(start.plan().run().ops);
        if (verdict.kind != ValueVerdict::Kind::real || has_hidden_state || !values.operands.empty() ||
            !values.interruption.empty() || (!noisy && round == quiet_noise_rounds)) {
            return;
        }
    }
}

}  // namespace graphstep
