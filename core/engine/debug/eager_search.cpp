// Each kernel is compared with PyTorch's own ops on the same operands, so earlier rounding does not add up.

#include "core/analysis/tolerance.h"
#include "core/base/text.h"
#include "core/engine/debug/probe.h"
#include "core/engine/debug/searches.h"
#include "core/engine/values/compare.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

/// Rounding can tip a comparison, and with it a few elements of a mask, an index or a selection.
constexpr double most_tipped_share = 0.01;

/// Eager ops round each step to their type, and a kernel only its results.
std::string coarsest_dtype(const CompiledKernel& kernel) {
    std::string coarsest;
    for (const std::string dtype : {"float64", "float32", "float16", "bfloat16"}) {
        if (std::ranges::count(kernel.parameters, dtype, &KernelParameter::type) > 0 ||
            kernel.eager.find("torch." + dtype) != std::string::npos) {
            coarsest = dtype;
        }
    }
    return coarsest;
}

/// A sum whose terms cancel is only as exact as those.
double rounding_of_terms(const CompiledKernel& kernel, const Replayer& before,
                         const std::vector<Operand>& operands) {
    double largest = 0;
    for (const Operand& operand :
         kernel.eager.find("aten.sum.") != std::string::npos ? operands : std::vector<Operand>()) {
        if (!operand.is_output && before.value(operand.tensor).is_floating_point()) {
            largest = std::max(largest, scale_of(before.value(operand.tensor)));
        }
    }
    return largest * epsilon_of(coarsest_dtype(kernel));
}

/// Empty if they agree.
std::string difference_text(const at::Tensor& eager, const at::Tensor& compiled, const std::string& dtype,
                            const std::string& coarsest, double least_limit,
                            std::optional<double> tolerance) {
    const Deviation found = deviation(eager, compiled);
    const bool is_real = epsilon_of(dtype) > 0;
    const double limit = tolerance ? found.scale * *tolerance
                         : is_real ? std::max(least_limit, found.scale * std::max(kernel_allowance(dtype),
                                                                                  kernel_allowance(coarsest)))
                                   : 0;
    const bool may_tip = !tolerance && std::isfinite(found.largest) &&
                         (is_real ? coarsest.ends_with("16") : !coarsest.empty());
    if (found.largest <= limit || (may_tip && share_beyond(eager, compiled, limit) <= most_tipped_share)) {
        return {};
    }
    return fmt::format("in {}, by up to {:.3g}, where their largest magnitude is {:.3g}",
                       count_text(found.differing_elements, "element"), found.largest, found.scale);
}

std::optional<Stop> test_kernel(Debugger& debugger, ReplayPosition before, std::optional<double> tolerance,
                                const ReportProgress& progress) {
    const Run& run = debugger.run();
    const OpId op = before.position;
    Replayer compiled = debugger.seek(before, progress);
    const CompiledKernel& kernel = *debugger.symbols().operators[run.ops[op].operator_id].kernel;
    const std::vector<Operand> operands = operands_of(debugger.symbols(), run, op);
    const double least_limit = rounding_of_terms(kernel, compiled, operands);
    Replayer eager = compiled;
    eager.runs_kernels_eagerly = true;
    compiled.step();
    eager.step();
    for (int index = 0; index < std::ssize(operands) && operands[index].is_output; ++index) {
        const auto& [role, tensor, position, is_output, is_scratch] = operands[index];
        const std::string text =
            difference_text(eager.value(tensor), compiled.value(tensor), run.tensors[tensor].dtype,
                            coarsest_dtype(kernel), least_limit, tolerance);
        if (!text.empty()) {
            const Frame* const place = user_frame(debugger.symbols(), run.ops[op].stack);
            return Stop{{before.replay, debugger.outline().node_of_op[op]},
                        index,
                        fmt::format("The first mismatch is at {}{}. On the same operands, its {} differs "
                                    "from what PyTorch's own ops give {}.",
                                    op_text(debugger.symbols(), run, op),
                                    place != nullptr ? ", from " + place->short_location() : "",
                                    split(role, ",").front(), text)};
        }
    }
    return std::nullopt;
}

}  // namespace

Stop run_to_first_kernel_unlike_eager(Debugger& debugger, std::optional<double> tolerance,
                                      const ReportProgress& progress) {
    SearchProgress search(debugger, "Comparing kernels with eager ops", progress);
    const Run& run = debugger.run();
    int untested = 0;
    for (int replay = 0; replay < debugger.scenario().replays; ++replay) {
        for (OpId op = 0; op < std::ssize(run.ops); ++op) {
            const auto& kernel = debugger.symbols().operators[run.ops[op].operator_id].kernel;
            search.reach({replay, op});
            if (kernel && (kernel->eager.empty() || !run.ops[op].finished)) {
                ++untested;
            } else if (std::optional<Stop> stop =
                           kernel ? test_kernel(debugger, {replay, op}, tolerance, search.inner())
                                  : std::nullopt) {
                stop->untested = untested;
                return *stop;
            }
        }
    }
    return {.untested = untested};
}

}  // namespace graphstep
