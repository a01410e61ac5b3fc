#pragma once

#include <ATen/core/ivalue.h>

#include <optional>
#include <span>

#include "core/engine/record/operator_table.h"
#include "core/engine/record/tensor_table.h"

namespace graphstep {

/// Throws `InputError` for a tensor on a device that the run is not on. `user` is the op or input that has
/// it.
void require_recordable(const at::Tensor& tensor, const std::string& user, bool on_gpu);

/// Turns the live arguments and results of one op into its record.
class OpWriter {
public:
    /// `requested` is where Python asked for new tensors to be, if it did.
    OpWriter(const OperatorInfo& info, Recording& recording, TensorTable& tensors, StorageRegistry& registry,
             std::optional<Placement> requested);

    /// Before the kernel runs. The op is the last of the run.
    void write_arguments(std::span<const c10::IValue> arguments);
    void write_results(std::span<const c10::IValue> results);

    /// The generator that was passed, if any.
    const std::optional<at::Generator>& generator() const { return generator_; }

private:
    /// A live argument, which the caller keeps alive.
    struct Operand {
        c10::TensorImpl* tensor;
        StorageId storage;
        Placement placement;
    };

    template <typename ConvertTensor>
    Argument convert(const c10::IValue& value, const ConvertTensor& convert_tensor);
    Argument take_argument(const at::Tensor& tensor, const OperatorInfo::Parameter& parameter, bool written);
    Argument take_result(const at::Tensor& tensor);
    bool is_pinned_end_of_copy(const at::Tensor& tensor) const;
    void settle_placement();
    void keep_reads();

    const OperatorInfo& info_;
    Recording& recording_;
    TensorTable& tensors_;
    StorageRegistry& registry_;
    std::optional<Placement> requested_;
    Op& op_;
    OpId id_;
    c10::SmallVector<Operand, 8> operands_;
    c10::SmallVector<StorageId, 8> reads_;
    Placement placement_ = Placement::undecided;
    std::optional<at::Generator> generator_;
    bool returns_tensor_ = false;
};

}  // namespace graphstep
