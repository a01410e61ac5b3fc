#include "core/engine/kernels/result_layouts.h"

#include <ATen/EmptyTensor.h>

#include <bit>

#include "core/base/hash.h"
#include "core/engine/kernels/virtual_device.h"
#include "core/engine/values/memory.h"

namespace graphstep {
namespace {

/// When there are more, all are forgotten. A capture mostly follows its warm-up at once.
constexpr std::size_t most_remembered = 20'000;

struct RememberedLayouts {
    std::mutex mutex;
    ska::flat_hash_map<std::uint64_t, Layouts> by_signature;
};

RememberedLayouts& remembered_layouts() {
    static auto* const remembered = new RememberedLayouts;
    return *remembered;
}

std::uint64_t mix_value(std::uint64_t hash, const c10::IValue& value) {
    if (value.isTensor() && value.toTensor().defined()) {
        const at::Tensor& tensor = value.toTensor();
        hash = mix(hash, static_cast<std::uint64_t>(tensor.scalar_type()) << 32 | tensor.dim() << 2 |
                             (tensor.is_cuda() ? 2 : 0) |
                             (tensor.unsafeGetTensorImpl()->is_wrapped_number() ? 1 : 0));
        for (std::int64_t axis = 0; axis < tensor.dim() && tensor.layout() == c10::kStrided; ++axis) {
            hash = mix(mix(hash, tensor.sizes()[axis]), tensor.strides()[axis]);
        }
        return hash;
    }
    if (value.isList()) {
        for (const c10::IValue& element : value.toListRef()) {
            hash = mix_value(hash, element);
        }
        return mix(hash, value.toListRef().size());
    }
    return value.isInt()      ? mix(mix(hash, 1), value.toInt())
           : value.isDouble() ? mix(mix(hash, 2), std::bit_cast<std::uint64_t>(value.toDouble()))
           : value.isBool()   ? mix(hash, value.toBool() ? 3 : 4)
           : value.isString() ? mix(hash, std::hash<std::string_view>()(value.toStringView()))
                              : mix(hash, value.isComplexDouble() ? 5 : 6);
}

at::Tensor layout_of(const at::Tensor& tensor) {
    TORCH_CHECK(tensor.layout() == c10::kStrided && !tensor.is_quantized() && !tensor.is_nested());
    return at::detail::empty_strided_meta(tensor.sizes(), tensor.strides(), tensor.scalar_type());
}

Layouts layouts_of(const KernelSchema& schema, const torch::jit::Stack& arguments,
                   const torch::jit::Stack& results) {
    Layouts layouts;
    for (const c10::IValue& result : results) {
        layouts.push_back(map_tensors(result, layout_of));
    }
    for (std::size_t position = 0; position < arguments.size(); ++position) {
        layouts.push_back(schema.writes(position) ? map_tensors(arguments[position], layout_of)
                                                  : c10::IValue());
    }
    return layouts;
}

Layouts ask_meta_kernel(const KernelSchema& schema, std::span<const c10::IValue> given) {
    torch::jit::Stack arguments;
    for (const c10::IValue& argument : given) {
        arguments.push_back(argument.isDevice()      ? c10::IValue(c10::Device(c10::kMeta))
                            : argument.isGenerator() ? c10::IValue()
                                                     : map_tensors(argument, [](const at::Tensor& tensor) {
                                                           return tensor.is_cuda() ? layout_of(tensor)
                                                                                   : tensor;
                                                       }));
    }
    torch::jit::Stack results = arguments;
    schema.handle.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::Meta), &results);
    return layouts_of(schema, arguments, results);
}

/// The operands may hold anything, since the work that fills them has not run. Zeros are valid indices.
Layouts run_on_zeros(const KernelSchema& schema, std::span<const c10::IValue> given) {
    HostCall call(schema, given, true);
    for (std::size_t position = 0; position < given.size(); ++position) {
        if (!given[position].isTensor() || !given[position].toTensor().is_cpu()) {
            call.arguments[position] = map_tensors(
                call.arguments[position], [](const at::Tensor& tensor) { return tensor.clone().zero_(); });
        }
    }
    if (schema.generator_parameter != no_id) {
        call.draw = [] { return PhiloxState(); };
    }
    const torch::jit::Stack results = call.run();
    if (has_opaque(results)) {
        refuse_opaque_capture(schema);
    }
    return layouts_of(schema, call.arguments, results);
}

}  // namespace

std::uint64_t signature_of(const KernelSchema& schema, std::span<const c10::IValue> arguments) {
    std::uint64_t hash = mix(reinterpret_cast<std::uintptr_t>(&schema),
                             static_cast<std::uint64_t>(c10::get_default_dtype_as_scalartype()));
    for (const c10::IValue& argument : arguments) {
        hash = mix_value(hash, argument);
    }
    return hash;
}

void remember_layouts(std::uint64_t signature, const KernelSchema& schema, const HostCall& call,
                      const torch::jit::Stack& results) {
    auto& [mutex, by_signature] = remembered_layouts();
    const std::scoped_lock lock(mutex);
    if (by_signature.count(signature) == 0) {
        if (by_signature.size() >= most_remembered) {
            by_signature.clear();
        }
        by_signature.emplace(signature, layouts_of(schema, call.arguments, results));
    }
}

void refuse_opaque_capture(const KernelSchema& schema) {
    throw virtual_gpu()->driver.limit("capture " + schema.info.description.name +
                                      " with a sparse result, or on a nested or quantized tensor");
}

Layouts predict_layouts(const KernelSchema& schema, std::span<const c10::IValue> arguments) {
    if (!has_opaque(arguments)) {
        auto& [mutex, by_signature] = remembered_layouts();
        const std::scoped_lock lock(mutex);
        if (const auto found = by_signature.find(signature_of(schema, arguments));
            found != by_signature.end()) {
            return found->second;
        }
    }
    const OnHost on_host;
    if (schema.facts.has_scratch_results) {
        // Meta kernels size those as CUDA does, and the CPU's backward kernel needs its own.
        return run_on_zeros(schema, arguments);
    }
    try {
        return ask_meta_kernel(schema, arguments);
    } catch (const std::exception&) {
        // If the call itself is wrong, this says why in the words that an eager call would get.
        return run_on_zeros(schema, arguments);
    }
}

}  // namespace graphstep
