#include "core/engine/compare/float64_twin.h"

#include "core/base/scope_exit.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

constexpr c10::ScalarType mixed = c10::ScalarType::NumOptions;

std::string wide_name(const std::string& dtype) {
    const c10::ScalarType type = dtype_named(dtype);
    return c10::isComplexType(type) ? "complex128" : c10::isFloatingType(type) ? "float64" : dtype;
}

/// By storage, the real dtype that all its views share. Only then do offsets and strides survive widening.
std::vector<c10::ScalarType> element_types(const ReplayPlan& plan) {
    const Run& run = plan.run();
    std::vector types(run.storages.size(), c10::ScalarType::Undefined);
    for (TensorId id = 0; id < std::ssize(run.tensors); ++id) {
        c10::ScalarType& known = types[run.tensors[id].storage];
        const c10::ScalarType real = c10::toRealValueType(plan.dtype(id));
        known = (known == c10::ScalarType::Undefined || known == real) && !run.storage_of(id).opaque ? real
                                                                                                     : mixed;
    }
    return types;
}

bool widens(c10::ScalarType type) {
    return type != mixed && type != c10::ScalarType::Undefined && c10::isFloatingType(type);
}

Run widen_run(Run run, const std::vector<c10::ScalarType>& types) {
    run.tensors.edit_each([&](Tensor& tensor) {
        if (widens(types[tensor.storage])) {
            tensor.dtype = wide_name(tensor.dtype);
        }
    });
    for (std::size_t id = 0; id < run.storages.size(); ++id) {
        if (widens(types[id])) {
            run.storages.edit(id).bytes *=
                static_cast<std::int64_t>(sizeof(double) / c10::elementSize(types[id]));
        }
    }
    for (std::size_t id = 0; id < run.ops.size(); ++id) {
        Op& op = run.ops.edit(id);
        op.modes.autocast = {};
        for (Argument& argument : op.arguments) {
            if (auto* named = std::get_if<Named>(&argument.value);
                named != nullptr && named->kind == Named::Kind::dtype) {
                named->name = wide_name(named->name);
            }
        }
    }
    return run;
}

RunState widen_state(RunState state, const std::vector<c10::ScalarType>& types) {
    const DirectDispatch direct;
    for (std::size_t id = 0; id < state.memory.size(); ++id) {
        if (Memory& memory = state.memory[id]; memory.bytes && widens(types[id])) {
            const auto elements = memory.size() / static_cast<std::int64_t>(c10::elementSize(types[id]));
            memory = Memory::of(
                view_of(memory, {.sizes = {elements}, .strides = {1}}, types[id]).to(c10::kDouble));
        }
    }
    return state;
}

}  // namespace

Float64Twin::Float64Twin(const Replayer& start) : native_(start) {
    const std::vector<c10::ScalarType> types = element_types(start.plan());
    wide_run_ = std::make_unique<Run>(widen_run(start.plan().run(), types));
    wide_plan_ = std::make_unique<ReplayPlan>(start.plan().symbols(), *wide_run_,
                                              ReplayPlan::Source::this_process, start.plan().device());
    exact_.emplace(*wide_plan_, widen_state(start.state(), types));
}

void Float64Twin::run_to(OpId position) {
    native_.run_to(position, [&](OpId op) {
        try {
            if (exact_) {
                step_exact(op);
            }
        } catch (const std::runtime_error& error) {
            problem_ = error.what();
            exact_.reset();
        }
    });
}

void Float64Twin::step_exact(OpId op) {
    const caffe2::TypeMeta usual = c10::get_default_dtype();
    const ScopeExit restore([&] { c10::set_default_dtype(usual); });
    c10::set_default_dtype(c10::scalarTypeToTypeMeta(c10::kDouble));
    exact_->step();
    // A generator gives other numbers in float64, so the ordinary replay's are taken.
    if (const Op& stepped = wide_run_->ops[op]; stepped.generator != no_id) {
        const DirectDispatch direct;
        for (const TensorId tensor : produced_tensors(*wide_run_, stepped)) {
            exact_->set_value(tensor, native_.value(tensor).to(wide_plan_->dtype(tensor)));
        }
    }
}

at::Tensor Float64Twin::exact_value(TensorId tensor) const {
    return exact_ ? exact_->value(tensor) : at::Tensor();
}

}  // namespace graphstep
