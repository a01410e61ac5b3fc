#include "core/engine/compiled/kernel_operators.h"

#include <deque>
#include <mutex>

#include "core/base/error.h"
#include "core/engine/compat/new_operators.h"
#include "core/engine/compiled/triton_launch.h"
#include "core/engine/record/kernel_table.h"
#include "core/engine/values/names.h"
#include "core/protocol/scenario.h"

namespace graphstep {
namespace {

struct DefinedKernel {
    Operator called;
    c10::OperatorName name;
    bool is_own = false;
    KernelLauncher launcher;
    TritonKernel triton{called};
};

/// Never destroyed, as graphs and the dispatcher refer to its kernels.
struct DefinedKernels {
    std::recursive_mutex mutex;
    /// The position in a list is the operator's overload.
    std::map<std::string, std::deque<DefinedKernel>> by_name;
    std::unordered_map<const Operator*, DefinedKernel*> by_address;
};

DefinedKernels& defined_kernels() {
    static auto* const kernels = new DefinedKernels;
    return *kernels;
}

bool is_number(const KernelParameter& parameter) {
    return parameter.type == "int" || parameter.type == "float";
}

c10::FunctionSchema schema_of(const DefinedKernel& kernel) {
    std::vector<c10::Argument> arguments;
    for (const KernelParameter& parameter : kernel.called.kernel->parameters) {
        const c10::TypePtr type = !is_number(parameter)     ? c10::TypePtr(c10::TensorType::get())
                                  : parameter.type == "int" ? c10::TypePtr(c10::IntType::get())
                                                            : c10::TypePtr(c10::FloatType::get());
        std::optional<c10::AliasInfo> alias;
        if (parameter.is_written) {
            alias.emplace().setIsWrite(true);
        }
        arguments.emplace_back(kernel.called.parameters[arguments.size()], type, std::nullopt, std::nullopt,
                               false, alias);
    }
    arguments.emplace_back(kernel.called.parameters.back(), c10::ListType::ofInts());
    c10::FunctionSchema schema(kernel.name.name, kernel.name.overload_name, std::move(arguments), {});
    schema.setAliasAnalysis(c10::AliasAnalysisKind::FROM_SCHEMA);
    return schema;
}

void require_permission(const DefinedKernel& kernel) {
    if (!kernel.is_own && !runs_kernels_from_files) {
        throw InputError("it is a compiled kernel, whose code is in the capture. {}", how_to_allow_kernels);
    }
}

/// A replay in float64 has widened them.
void require_compiled_types(const Operator& called, KernelArguments arguments) {
    for (std::size_t position = 0; const KernelParameter& parameter : called.kernel->parameters) {
        if (const c10::IValue& value = arguments[position++];
            !is_number(parameter) && dtype_name(value.toTensor().scalar_type()) != parameter.type) {
            throw InputError("it is compiled for {}", parameter.type);
        }
    }
}

class KernelOperator : public c10::OperatorKernel {
public:
    explicit KernelOperator(DefinedKernel& kernel) : kernel_(kernel) {}

    void operator()(const c10::OperatorHandle& /*handle*/, c10::DispatchKeySet /*keys*/,
                    torch::jit::Stack* stack) {
        const KernelArguments arguments = std::span(*stack).last(kernel_.called.parameters.size());
        require_permission(kernel_);
        require_compiled_types(kernel_.called, arguments);
        if (kernel_.launcher) {
            kernel_.launcher(arguments);
        } else if (kernel_.called.kernel->language == CompiledKernel::Language::cpp) {
            kernel_scripts().launch(*kernel_.called.kernel, arguments);
        } else {
            kernel_.triton.launch(arguments, kernel_.is_own);
        }
        torch::jit::drop(*stack, arguments.size());
    }

private:
    DefinedKernel& kernel_;
};

DefinedKernel& find_or_define(const Operator& called) {
    if (!called.name.starts_with(kernel_namespace) ||
        called.parameters.size() != called.kernel->parameters.size() + 1) {
        throw InputError("the kernel {} is malformed", called.name);
    }
    const std::scoped_lock lock(defined_kernels().mutex);
    std::deque<DefinedKernel>& overloads = defined_kernels().by_name[called.name];
    if (const auto known = std::ranges::find(overloads, called, &DefinedKernel::called);
        known != overloads.end()) {
        return *known;
    }
    DefinedKernel& kernel =
        overloads.emplace_back(called, c10::OperatorName(called.name, fmt::format("v{}", overloads.size())));
    defined_kernels().by_address[&kernel.called] = &kernel;
    add_kernel(kernel.name, kernel.called);
    c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
    static auto* const definitions = new std::vector<c10::RegistrationHandleRAII>;
    definitions->push_back(dispatcher.registerDef(schema_of(kernel), "graphstep"));
    const c10::OperatorHandle handle = *dispatcher.findSchema(kernel.name);
    register_for_good(handle, c10::DispatchKey::CompositeExplicitAutograd,
                      c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<KernelOperator>(kernel)));
    register_for_good(handle, c10::DispatchKey::Autograd, c10::KernelFunction::makeFallthrough());
    return kernel;
}

}  // namespace

KernelScripts& kernel_scripts() {
    static auto* const scripts = new KernelScripts;
    return *scripts;
}

c10::OperatorHandle define_kernel(const Operator& called) {
    return *c10::Dispatcher::singleton().findSchema(find_or_define(called).name);
}

c10::OperatorHandle define_own_kernel(const Operator& called, KernelLauncher launcher) {
    DefinedKernel& kernel = find_or_define(called);
    if (!std::exchange(kernel.is_own, true)) {
        kernel.launcher = std::move(launcher);
    }
    return *c10::Dispatcher::singleton().findSchema(kernel.name);
}

void narrow_to_reach(const c10::OperatorHandle& handle, KernelArguments arguments, OpLaunch& launch) {
    if (const Operator* const called = kernel_behind(handle);
        called != nullptr && called->kernel->language == CompiledKernel::Language::triton) {
        std::unique_lock lock(defined_kernels().mutex);
        DefinedKernel& kernel = *defined_kernels().by_address.at(called);
        lock.unlock();
        kernel.triton.narrow_to_reach(arguments, launch);
    }
}

std::function<void()> compute_eagerly(const Operator& called, KernelArguments arguments) {
    require_permission(find_or_define(called));
    return called.kernel->eager.empty() ? nullptr
                                        : kernel_scripts().compute_eagerly(*called.kernel, arguments);
}

}  // namespace graphstep
