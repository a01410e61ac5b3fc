#include "core/engine/kernels/host_call.h"

#include <ATen/CPUGeneratorImpl.h>
#include <spdlog/fmt/fmt.h>

#include "core/base/hash.h"
#include "core/engine/kernels/virtual_device.h"
#include "core/engine/values/each_tensor.h"

namespace graphstep {
namespace {

bool has_any(const std::string& message, std::span<const std::string_view> phrases) {
    return std::ranges::any_of(
        phrases, [&](std::string_view phrase) { return message.find(phrase) != std::string::npos; });
}

/// The CPU's checks of values, which a GPU can only make inside a kernel.
bool is_about_values(const std::string& message) {
    static constexpr auto phrases = std::to_array<std::string_view>(
        {"is out of bounds", "index out of range", "out of range: tried to access index",
         "out of DATA bounds", "not in the valid range", "found idx to be", "target out of range",
         "'target' is out of range", "Class values must", "probability tensor contains",
         "invalid multinomial distribution", "all elements of input should", "all elements of target should",
         "Index value out of range", "Found an invalid max index", "number of ones in mask", "p_in >= 0",
         "invalid Poisson rate", "does not match required size"});
    return has_any(message, phrases);
}

bool is_about_types(const std::string& message) {
    static constexpr auto phrases = std::to_array<std::string_view>(
        {"not implemented for", "Unsupported dtype", "doesn't support tensors of type"});
    return has_any(message, phrases);
}

/// What the CPU computes in where it has no kernel for a type that CUDA has one for.
c10::ScalarType wider_type(c10::ScalarType type) {
    return type == c10::kComplexHalf          ? c10::kComplexFloat
           : c10::isReducedFloatingType(type) ? c10::kFloat
                                              : type;
}

void call_cpu_kernel(const KernelSchema& schema, torch::jit::Stack& stack) {
    // Sparse, nested and quantized tensors have keys of their own.
    c10::DispatchKeySet keys(c10::DispatchKey::CPU);
    for (const c10::IValue& argument : stack) {
        each_tensor(argument, [&](const at::Tensor& tensor) { keys = keys | tensor.key_set(); });
    }
    schema.handle.redispatchBoxed(
        keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::BackendSelect), &stack);
}

/// The first among the arguments' types that has a wider one.
std::optional<c10::ScalarType> narrow_type_of(const torch::jit::Stack& arguments) {
    std::optional<c10::ScalarType> narrow;
    for (const c10::IValue& argument : arguments) {
        each_tensor(argument, [&](const at::Tensor& tensor) {
            const c10::ScalarType type = tensor.scalar_type();
            narrow = !narrow && wider_type(type) != type ? type : narrow;
        });
    }
    return narrow;
}

/// A product of two types is an error, which widening would hide.
bool all_have_type(const torch::jit::Stack& arguments, c10::ScalarType type) {
    return std::ranges::all_of(arguments, [&](const c10::IValue& argument) {
        return !argument.isTensor() || !argument.toTensor().defined() ||
               argument.toTensor().scalar_type() == type;
    });
}

/// Of a norm's results after the first: its mean and deviation, or the gradients of its weight and bias.
c10::ScalarType statistics_type(const KernelSchema& schema, const torch::jit::Stack& arguments) {
    const c10::IValue& weight = arguments[schema.info.description.parameter("weight")];
    return schema.info.description.name.ends_with("_backward") && weight.isTensor() &&
                   weight.toTensor().defined()
               ? weight.toTensor().scalar_type()
               : c10::kFloat;
}

torch::jit::Stack run_widened(const KernelSchema& schema, const torch::jit::Stack& arguments,
                              c10::ScalarType narrow) {
    torch::jit::Stack wide;
    for (const c10::IValue& argument : arguments) {
        wide.push_back(map_tensors(
            argument, [](const at::Tensor& tensor) { return tensor.to(wider_type(tensor.scalar_type())); }));
    }
    torch::jit::Stack results = wide;
    call_cpu_kernel(schema, results);
    for (std::size_t position = 0; position < arguments.size(); ++position) {
        std::vector<at::Tensor> computed;
        each_tensor(wide[position], [&](const at::Tensor& tensor) { computed.push_back(tensor); });
        auto next = computed.begin();
        each_tensor(schema.writes(position) ? arguments[position] : c10::IValue(),
                    [&](const at::Tensor& tensor) { tensor.resize_(next->sizes()).copy_(*next), ++next; });
    }
    const c10::ScalarType real = c10::toRealValueType(narrow);
    for (c10::IValue& result : results) {
        const bool is_statistic = schema.is_norm && &result != &results.front();
        result = map_tensors(result, [&](const at::Tensor& tensor) {
            return is_statistic && tensor.is_floating_point() ? tensor.to(statistics_type(schema, arguments))
                   : tensor.scalar_type() == c10::kFloat      ? tensor.to(real)
                   : tensor.scalar_type() == c10::kComplexFloat && real == c10::kHalf
                       ? tensor.to(c10::kComplexHalf)
                       : tensor;
        });
    }
    return results;
}

}  // namespace

HostCall::HostCall(const KernelSchema& schema, std::span<const c10::IValue> given, bool is_kept)
    : schema_(schema) {
    // Kernels look at which arguments are one tensor, and which share a storage.
    c10::SmallVector<std::pair<const at::Tensor*, at::Tensor>, 8> aliases;
    constexpr std::size_t most_compared = 16;
    const auto on_host = [&](const at::Tensor& tensor) {
        if (!tensor.is_cuda()) {
            return is_kept && !tensor.unsafeGetTensorImpl()->is_wrapped_number() ? tensor.clone() : tensor;
        }
        if (tensor.layout() != c10::kStrided && !tensor.is_nested() && is_kept) {
            return sparse_host_alias(tensor);
        }
        if (tensor.layout() != c10::kStrided || tensor.is_quantized() || tensor.is_nested()) {
            return tensor.cpu();
        }
        for (const auto& [earlier, alias] : aliases) {
            if (earlier->is_alias_of(tensor)) {
                return earlier->is_same(tensor) ? alias : host_alias(tensor, alias.storage());
            }
        }
        return aliases.size() < most_compared ? aliases.emplace_back(&tensor, host_alias(tensor)).second
                                              : host_alias(tensor);
    };
    arguments.reserve(given.size());
    for (const c10::IValue& argument : given) {
        arguments.push_back(argument.isDevice()      ? c10::IValue(c10::Device(c10::kCPU))
                            : argument.isGenerator() ? c10::IValue()
                                                     : map_tensors(argument, on_host));
    }
}

torch::jit::Stack HostCall::run() const {
    const OnHost on_host;
    const auto new_stack = [&] {
        torch::jit::Stack stack = arguments;
        if (draw) {
            const auto [seed, offset] = draw();
            stack[schema_.generator_parameter] = at::detail::createCPUGenerator(mix(mix(1, seed), offset));
        }
        return stack;
    };
    try {
        if (const std::optional<c10::ScalarType> narrow =
                schema_.is_product || schema_.is_norm ? narrow_type_of(arguments) : std::nullopt;
            narrow && (schema_.is_norm ? arguments[0].toTensor().scalar_type() == *narrow
                                       : all_have_type(arguments, *narrow))) {
            return run_widened(schema_, arguments, *narrow);
        }
        torch::jit::Stack stack = new_stack();
        call_cpu_kernel(schema_, stack);
        return stack;
    } catch (const c10::Error& error) {
        const std::string& name = schema_.info.description.name;
        if (is_about_values(error.msg()) || name == "aten::_assert_async") {
            throw GpuError(cuda_error::device_assert,
                           fmt::format("{}: Assertion failed: {}", name, error.msg()));
        }
        if (error.msg().starts_with("Could not run")) {
            throw virtual_gpu()->driver.limit(fmt::format("run {}, which has no CPU kernel", name));
        }
        if (error.msg().find("not implemented on the CPU") != std::string::npos) {
            throw virtual_gpu()->driver.limit(fmt::format("run {} with these arguments", name));
        }
        const std::optional<c10::ScalarType> narrow = narrow_type_of(arguments);
        if (!narrow || !is_about_types(error.msg())) {
            throw;
        }
        return run_widened(schema_, new_stack(), *narrow);
    }
}

}  // namespace graphstep
