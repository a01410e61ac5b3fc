#include "core/engine/replay/plan.h"

#include "core/analysis/dependencies.h"
#include "core/analysis/op_knowledge.h"
#include "core/base/error.h"
#include "core/engine/compiled/kernel_operators.h"
#include "core/engine/replay/view_bounds.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

/// What replaying an op costs beyond its kernel.
constexpr double overhead_ns = 1000;

void require_no_file_access(const Operator& called) {
    if (facts_of(called).touches_files) {
        throw InputError("the capture calls {}, which touches files, so it will not be replayed",
                         called.full_name());
    }
}

/// Returns, by operator, whether its ops need `require_view_in_bounds`.
std::vector<bool> screen_run_from_file(const Symbols& symbols, const Run& run) {
    std::vector<bool> seen(symbols.operators.size());
    std::vector<bool> unchecked_views(symbols.operators.size());
    for (OpId id = 0; id < std::ssize(run.ops); ++id) {
        if (const OperatorId called = run.ops[id].operator_id; !seen[called]) {
            seen[called] = true;
            require_no_file_access(symbols.operators[called]);
            unchecked_views[called] = takes_view_by_numbers(symbols.operators[called]);
        }
        if (run.ops[id].kind != OpKind::view) {
            require_results_in_bounds(symbols, run, id);
        }
    }
    return unchecked_views;
}

}  // namespace

c10::OperatorHandle find_operator(const Operator& called, ReplayPlan::Source source) {
    if (called.kernel) {
        return define_kernel(called);
    }
    if (source == ReplayPlan::Source::file) {
        require_no_file_access(called);
    }
    const std::optional<c10::OperatorHandle> handle =
        c10::Dispatcher::singleton().findSchema({called.name, called.overload});
    if (!handle && called.name.starts_with("aten::")) {
        throw InputError("this PyTorch has no operator {}; replay with the version that made the capture",
                         called.full_name());
    }
    if (!handle) {
        throw InputError("the operator {} is not registered; name the module that defines it with --import{}",
                         called.full_name(), called.name.starts_with("torchvision::") ? " torchvision" : "");
    }
    if (!std::ranges::equal(handle->schema().arguments(), called.parameters, {}, &c10::Argument::name)) {
        throw InputError("{} takes other parameters here than where the capture was made",
                         called.full_name());
    }
    return *handle;
}

ReplayPlan::ReplayPlan(const Symbols& symbols, const Run& run, Source source, c10::Device device)
    : symbols_(symbols),
      run_(run),
      device_(device),
      handles_(symbols.operators.size()),
      unchecked_views_(source == Source::file ? screen_run_from_file(symbols, run)
                                              : std::vector<bool>(symbols.operators.size())),
      dying_(run.ops.size()) {
    elapsed_ns_.reserve(run.ops.size() + 1);
    for (OpId id = 0; id < std::ssize(run.ops); ++id) {
        const Op& op = run.ops[id];
        elapsed_ns_.push_back(
            elapsed_ns_.back() +
            (op.kind == OpKind::view
                 ? 0
                 : overhead_ns + std::max(static_cast<double>(run.times[id].duration_ns), 0.0)));
        if (!handles_[op.operator_id] && op.kind != OpKind::view) {
            handles_[op.operator_id] = find_operator(symbols.operators[op.operator_id], source);
        }
    }
    dtypes_.reserve(run.tensors.size());
    for (const Tensor& tensor : run.tensors) {
        dtypes_.push_back(dtype_named(tensor.dtype));
    }
    const std::vector<OpId> last = last_uses(run);
    for (StorageId storage = 0; storage < std::ssize(last); ++storage) {
        if (run.storages[storage].origin == StorageOrigin::created && last[storage] != no_id &&
            last[storage] < std::ssize(run.ops)) {
            dying_[last[storage]].push_back(storage);
        }
    }
}

}  // namespace graphstep
