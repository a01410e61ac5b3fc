#pragma once

#include <optional>
#include <span>

#include "core/engine/record/operator_table.h"
#include "core/engine/values/residence.h"

// Running a program that was written for CUDA on the CPU, while knowing where its tensors would be.
namespace graphstep {

/// While it lives, this thread's new tensors have the residence that Python asked for.
class RequestedResidence {
public:
    explicit RequestedResidence(Residence residence);
    RequestedResidence(const RequestedResidence&) = delete;
    RequestedResidence& operator=(const RequestedResidence&) = delete;
    ~RequestedResidence();

private:
    std::optional<Residence> outer_;
};

/// One op under emulation.
class EmulatedOp {
public:
    /// Puts the CPU in place of the GPU among the arguments.
    EmulatedOp(const OperatorInfo& info, std::span<c10::IValue> arguments);

    /// Where the caller said that the results go, if it did.
    std::optional<Residence> requested() const { return requested_; }
    /// The source of a copy between pinned memory and the device that waits for its end; else undefined.
    const at::Tensor& blocking_copy() const { return blocking_copy_; }
    void label(std::span<const c10::IValue> results) const;

private:
    void take_operand(const at::Tensor& tensor);

    std::optional<Residence> requested_;
    Residence followed_ = Residence::unknown;
    c10::SmallVector<const c10::StorageImpl*, 8> kept_as_they_are_;
    at::Tensor blocking_copy_;
};

}  // namespace graphstep
