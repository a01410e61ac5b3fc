#include "core/engine/kernels/registration.h"

#include <torch/library.h>

#include "core/engine/compat/new_operators.h"
#include "core/engine/kernels/copy_kernel.h"
#include "core/engine/kernels/cpu_kernel.h"
#include "core/engine/kernels/virtual_device.h"
#include "core/gpu/virtual_limits.h"

namespace graphstep {
namespace {

using Key = c10::DispatchKey;

/// Their CUDA kernels are host code, which the stand-in runtime serves. A CPU build's back end brings its
/// own.
constexpr auto host_code = std::to_array<std::string_view>(
    {"aten::empty", "aten::empty_strided", "aten::resize_", "aten::set_", "aten::is_set_to",
     "aten::record_stream", "aten::_efficientzerotensor", "aten::_fused_sdp_choice", "aten::_resize_output_",
     "aten::is_pinned", "aten::_pin_memory", "aten::copy_", "aten::_empty_affine_quantized",
     "aten::_empty_per_channel_affine_quantized"});
/// They have no CUDA kernel, but choose among cuDNN's ops or call CUDA code without the dispatcher.
constexpr auto run_whole =
    std::to_array<std::string_view>({"aten::convolution", "aten::_convolution", "aten::convolution_backward",
                                     "aten::_scaled_dot_product_flash_attention_for_cpu",
                                     "aten::_scaled_dot_product_flash_attention_for_cpu_backward"});

bool is_view(const c10::OperatorHandle& op) {
    return std::ranges::any_of(op.schema().returns(), [](const c10::Argument& result) {
        return result.alias_info() != nullptr && !result.alias_info()->isWrite();
    });
}

void cover_new_operators();

class CpuKernel : public c10::OperatorKernel {
public:
    void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/, torch::jit::Stack* stack) {
        cover_new_operators();
        // A graph's nodes may outlive the operator's registration.
        std::call_once(described_, [&] { schema_ = new KernelSchema(op); });
        run_cpu_kernel(*schema_, *stack);
    }

private:
    std::once_flag described_;
    const KernelSchema* schema_ = nullptr;
};

/// For kernels that may be host code, or be made of other ops: an extension's, and those for sparse, nested
/// and quantized tensors. The CPU's takes over if they turn out to need a GPU.
class KernelWithFallback : public c10::OperatorKernel {
public:
    explicit KernelWithFallback(c10::SafeKernelFunction displaced) : displaced_(std::move(displaced)) {}

    void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
        const torch::jit::Stack given = *stack;
        try {
            displaced_.callBoxed(op, keys, stack);
            virtual_gpu()->require_no_skipped_kernel();
            return;
        } catch (const std::exception& error) {
            const std::optional<std::string> limit = limit_behind(error.what());
            if (!limit) {
                throw;
            }
            virtual_gpu()->driver.forget_limit(*limit);
        }
        *stack = given;
        fallback_(op, keys, stack);
    }

private:
    c10::SafeKernelFunction displaced_;
    CpuKernel fallback_;
};

void run_view(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
    op.redispatchBoxed(c10::DispatchKeySet(Key::CPU), stack);
}

// Nothing is ever unregistered: PyTorch's dispatcher may be destroyed first.
void register_cpu_kernel(const c10::OperatorHandle& op, Key key) {
    register_for_good(op, key, c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<CpuKernel>()));
}

void add_fallback(const c10::OperatorHandle& op, Key key) {
    register_for_good(op, key,
                      c10::KernelFunction::makeFromBoxedFunctor(
                          std::make_unique<KernelWithFallback>(op.getComputedKernelForDispatchKey(key))));
}

void cover_aten_operator(const c10::OperatorHandle& op) {
    const std::string& name = op.schema().name();
    const bool is_cuda_build = virtual_gpu()->is_cuda_build();
    const bool is_host_code = is_view(op) || std::ranges::count(host_code, name) > 0;
    // A CPU build does not say which ops have CUDA kernels.
    const bool has_kernel = op.hasKernelForDispatchKey(is_cuda_build ? Key::CUDA : Key::CPU) ||
                            (std::ranges::count(run_whole, name) > 0 &&
                             !op.hasKernelForDispatchKey(Key::CompositeImplicitAutograd));
    if (has_kernel && !is_host_code) {
        register_cpu_kernel(op, Key::CUDA);
    } else if (has_kernel && !op.hasKernelForDispatchKey(Key::CUDA)) {
        register_for_good(op, Key::CUDA, c10::KernelFunction::makeFromBoxedFunction<&run_view>());
    }
    for (const Key key : {Key::SparseCUDA, Key::SparseCsrCUDA, Key::NestedTensorCUDA, Key::QuantizedCUDA}) {
        if (!is_host_code && op.hasKernelForDispatchKey(key)) {
            add_fallback(op, key);
        }
    }
}

void cover_operator(const c10::OperatorHandle& op) {
    const std::string& name = op.schema().name();
    if (name.starts_with("aten::")) {
        cover_aten_operator(op);
    } else if (!name.starts_with("c10d::") && !is_view(op) && op.hasKernelForDispatchKey(Key::CPU)) {
        if (op.hasKernelForDispatchKey(Key::CUDA)) {
            add_fallback(op, Key::CUDA);
        } else if (!virtual_gpu()->is_cuda_build()) {
            register_cpu_kernel(op, Key::CUDA);
        }
    }
}

void cover_new_operators() {
    static auto* const operators = new NewOperators;
    if (operators->has_any()) {
        operators->for_each(cover_operator);
    }
}

/// Only a CPU build gets here.
void refuse_operator(const c10::OperatorHandle& op, torch::jit::Stack* /*stack*/) {
    throw_as_torch(virtual_gpu()->driver.limit(("run " + op.schema().name()).append(cpu_build_advice)));
}

}  // namespace

void install_virtual_kernels(VirtualGpu& gpu) {
    set_virtual_gpu(gpu);
    cover_new_operators();
    static auto* const aten = new torch::Library(torch::Library::IMPL, "aten", Key::CUDA, __FILE__, __LINE__);
    aten->impl("copy_", TORCH_FN(copy_kernel));
    if (!gpu.is_cuda_build()) {
        static auto* const fallbacks = new std::vector<c10::RegistrationHandleRAII>;
        for (const Key key :
             {Key::CUDA, Key::SparseCUDA, Key::SparseCsrCUDA, Key::NestedTensorCUDA, Key::QuantizedCUDA}) {
            fallbacks->push_back(c10::Dispatcher::singleton().registerFallback(
                key, c10::KernelFunction::makeFromBoxedFunction<&refuse_operator>(),
                "graphstep's virtual GPU"));
        }
    }
}

}  // namespace graphstep
