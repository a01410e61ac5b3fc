#include "core/engine/kernels/device_checks.h"

#include <c10/core/impl/VirtualGuardImpl.h>

#include "core/engine/kernels/virtual_device.h"
#include "core/engine/record/sketched_call.h"
#include "core/engine/values/each_tensor.h"

namespace graphstep {
namespace {

[[noreturn]] void refuse_two_devices(const KernelSchema& schema, int device, c10::Device other) {
    TORCH_CHECK(false, "Expected all tensors to be on the same device, but found at least two devices, cuda:",
                device, " and ", other, "! (in ", schema.info.description.name, ")");
}

/// A kernel takes a 0-dim host tensor by value. The host code copies some others, and refuses the rest.
void check_host_tensors(const KernelSchema& schema, std::span<const c10::IValue> arguments, int device,
                        const OpCall& call) {
    for (std::size_t position = 0; position < arguments.size(); ++position) {
        const std::string& parameter = schema.info.description.parameters[position];
        each_tensor(arguments[position], [&](const at::Tensor& tensor) {
            if (tensor.is_cuda() || lists(schema.facts.host_parameters, parameter) ||
                lists(schema.facts.on_host_unless_captured, parameter)) {
                return;
            }
            const bool is_copied = lists(schema.facts.copied_parameters, parameter);
            const bool is_taken = tensor.dim() == 0 ? !schema.facts.refuses_host_scalars ||
                                                          tensor.unsafeGetTensorImpl()->is_wrapped_number()
                                                    : is_copied && parameter == "indices";
            if (schema.writes(position) || !is_taken) {
                refuse_two_devices(schema, device, tensor.device());
            }
            if (is_copied && !call.is_masked_fill()) {
                before_transfer(tensor, device, false);
            }
        });
    }
}

/// The CPU has kernels for these, but cuBLAS and cuDNN have none.
void refuse_integer_product(const KernelSchema& schema, const at::Tensor& operand) {
    TORCH_CHECK_NOT_IMPLEMENTED(!c10::isIntegralType(operand.scalar_type(), true) || operand.numel() == 0,
                                '"', schema.info.description.short_name(), "_cuda\" not implemented for '",
                                operand.scalar_type(), "'");
}

}  // namespace

OperandDevices find_devices(std::span<const c10::IValue> arguments) {
    OperandDevices found{.device = no_id};
    for (const c10::IValue& argument : arguments) {
        if (argument.isDevice() && argument.toDevice().is_cuda() && argument.toDevice().has_index()) {
            found.device = static_cast<unsigned char>(argument.toDevice().index());
        }
        each_tensor(argument, [&](const at::Tensor& tensor) {
            if (!tensor.is_cuda()) {
                found.has_host_tensors = true;
            } else if (found.device == no_id) {
                found.device = static_cast<unsigned char>(tensor.get_device());
            } else if (found.device != tensor.get_device()) {
                found.on_other_device = tensor.unsafeGetTensorImpl();
            }
        });
    }
    if (found.device == no_id) {
        found.device =
            static_cast<unsigned char>(c10::impl::VirtualGuardImpl(c10::kCUDA).getDevice().index());
    }
    return found;
}

void check_and_wait(const KernelSchema& schema, std::span<const c10::IValue> arguments,
                    const OperandDevices& devices) {
    if (devices.on_other_device != nullptr) {
        refuse_two_devices(schema, devices.device, devices.on_other_device->device());
    }
    if (schema.is_product) {
        refuse_integer_product(schema, arguments[1].toTensor());
    }
    if (!devices.has_host_tensors && !may_wait(schema.facts, arguments)) {
        return;
    }
    const SketchedCall sketch(schema.info.description, arguments,
                              [](const at::Tensor& tensor) { return !tensor.is_cuda(); });
    if (devices.has_host_tensors) {
        check_host_tensors(schema, arguments, devices.device, sketch.call());
    }
    if (sketch.waits_for_device()) {
        wait_for_stream(devices.device);
    }
}

}  // namespace graphstep
