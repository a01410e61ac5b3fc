#include "core/engine/live/emulation.h"

#include "core/engine/values/each_tensor.h"

namespace graphstep {
namespace {

thread_local std::optional<Residence> requested_by_python;

/// PyTorch's own Python is told "cpu:0" for the emulated device, and passes that on.
bool means_gpu(c10::Device device) {
    return device.is_cuda() || (device.is_cpu() && device.has_index());
}

const c10::StorageImpl* storage_of(const at::Tensor& tensor) {
    return tensor.unsafeGetTensorImpl()->unsafe_storage().unsafeGetStorageImpl();
}

}  // namespace

RequestedResidence::RequestedResidence(Residence residence)
    : outer_(std::exchange(requested_by_python, residence)) {}

RequestedResidence::~RequestedResidence() {
    requested_by_python = outer_;
}

EmulatedOp::EmulatedOp(const OperatorInfo& info, std::span<c10::IValue> arguments)
    : requested_(requested_by_python) {
    bool has_operands = false;
    followed_ = Residence::host;
    for (std::size_t position = 0; position < arguments.size(); ++position) {
        c10::IValue& argument = arguments[position];
        if (argument.isDevice() && means_gpu(argument.toDevice())) {
            argument = c10::Device(c10::kCPU);
            requested_ = Residence::device;
        } else if (argument.isBool() && argument.toBool() &&
                   info.description.parameters[position] == "pin_memory") {
            argument = false;
            requested_ = Residence::pinned;
        }
        if (argument.isStorage()) {
            kept_as_they_are_.push_back(argument.toStorage().unsafeGetStorageImpl());
        }
        each_tensor(argument, [&](const at::Tensor& tensor) {
            has_operands = true;
            take_operand(tensor);
            // What a factory made for C++ goes where the values that fill it are.
            if (residence_of(tensor) != Residence::unknown ||
                !(info.parameters[position].written || info.lifts)) {
                kept_as_they_are_.push_back(storage_of(tensor));
            }
        });
    }
    followed_ = info.lifts ? Residence::host : has_operands ? followed_ : Residence::unknown;
    if (info.transfers && info.parameters.front().written && !arguments[2].toBool()) {
        const auto ends =
            std::minmax({residence_of(arguments[0].toTensor()), residence_of(arguments[1].toTensor())});
        if (ends == std::pair(Residence::pinned, Residence::device)) {
            blocking_copy_ = arguments[1].toTensor();
        }
    }
}

void EmulatedOp::take_operand(const at::Tensor& tensor) {
    const Residence residence = residence_of(tensor);
    if (followed_ != Residence::device &&
        (residence == Residence::device || residence == Residence::unknown)) {
        followed_ = residence;
    }
}

void EmulatedOp::label(std::span<const c10::IValue> results) const {
    const Residence residence = requested_.value_or(followed_);
    for (const c10::IValue& result : results) {
        each_tensor(result, [&](const at::Tensor& tensor) {
            if (residence != Residence::unknown &&
                std::ranges::count(kept_as_they_are_, storage_of(tensor)) == 0) {
                set_residence(tensor, residence);
            }
        });
    }
}

}  // namespace graphstep
