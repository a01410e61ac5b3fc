#include "core/engine/record/op_writer.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/sort_unique.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

WrappedNumber wrapped_number(const at::Tensor& tensor) {
    switch (tensor.scalar_type()) {
        case c10::kDouble:
            return {*tensor.const_data_ptr<double>()};
        case c10::kBool:
            return {*tensor.const_data_ptr<bool>()};
        case c10::kComplexDouble:
            return {std::complex<double>(*tensor.const_data_ptr<c10::complex<double>>())};
        default:
            return {*static_cast<const std::int64_t*>(tensor.const_data_ptr())};
    }
}

std::optional<double> host_value(const at::Tensor& tensor) {
    if (is_opaque(tensor) || tensor.dim() != 0 || tensor.is_complex()) {
        return std::nullopt;
    }
    const DirectDispatch direct;
    return tensor.item().toDouble();
}

/// Host memory that an op on the device gave beside its results. CUDA's attention returns its seed so, and
/// under a real capture keeps it on the device instead.
bool is_by_product(const Run& run, StorageId id) {
    const Storage& storage = run.storages[id];
    return storage.origin == StorageOrigin::created &&
           std::ranges::any_of(run.ops[storage.first_op].writes,
                               [&](StorageId other) { return !run.storages[other].on_host; });
}

}  // namespace

void require_recordable(const at::Tensor& tensor, const std::string& user, bool on_gpu) {
    if (tensor.is_cpu() || tensor.is_meta() || (on_gpu && tensor.device() == gpu_device)) {
        return;
    }
    throw InputError("{} has a tensor on {}, {}", user, tensor.device().str(),
                     !tensor.is_cuda() ? "and graphstep records on the CPU and on CUDA only"
                     : on_gpu          ? "and graphstep records on " + gpu_device.str() +
                                             "; choose that GPU with CUDA_VISIBLE_DEVICES"
                                       : "but this check is on the CPU; give --device cuda");
}

OpWriter::OpWriter(const OperatorInfo& info, Recording& recording, TensorTable& tensors,
                   StorageRegistry& registry, std::optional<Placement> requested)
    : info_(info),
      recording_(recording),
      tensors_(tensors),
      registry_(registry),
      requested_(requested),
      op_(recording.run.ops.edit_back()),
      id_(static_cast<OpId>(recording.run.ops.size()) - 1) {}

template <typename ConvertTensor>
Argument OpWriter::convert(const c10::IValue& value, const ConvertTensor& convert_tensor) {
    if (value.isTensor()) {
        return value.toTensor().defined() ? convert_tensor(value.toTensor()) : Argument{TensorRef{}};
    }
    if (value.isNone()) {
        return {};
    }
    if (value.isInt()) {
        return {value.toInt()};
    }
    if (value.isBool()) {
        return {value.toBool()};
    }
    if (value.isDouble()) {
        return {value.toDouble()};
    }
    if (value.isIntList() || value.isSymIntList()) {
        Argument::Integers integers(value.toListRef().size());
        std::ranges::transform(value.toListRef(), integers.begin(),
                               [](const c10::IValue& element) { return element.toInt(); });
        return {std::move(integers)};
    }
    if (value.isList()) {
        Argument::List list;
        list.reserve(value.toListRef().size());
        for (const c10::IValue& element : value.toListRef()) {
            list.push_back(convert(element, convert_tensor));
        }
        return {std::move(list)};
    }
    if (value.isString()) {
        return {InternedString(value.toStringRef())};
    }
    if (value.isDevice()) {
        return {Named{Named::Kind::device, value.toDevice().str()}};
    }
    if (value.isComplexDouble()) {
        return {std::complex<double>(value.toComplexDouble())};
    }
    if (value.isGenerator()) {
        generator_ = value.toGenerator();
        return {GeneratorRef{}};
    }
    std::vector<c10::IValue>& objects = recording_.state.objects;
    objects.push_back(value);
    return {ObjectRef{static_cast<std::int32_t>(objects.size()) - 1,
                      value.isObject() ? value.type()->str() : value.tagKind()}};
}

Argument OpWriter::take_argument(const at::Tensor& tensor, const OperatorInfo::Parameter& parameter,
                                 bool written) {
    const bool read = parameter.read;
    if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) {
        return {wrapped_number(tensor)};
    }
    require_recordable(tensor, info_.description.name, registry_.on_gpu);
    const bool fresh = info_.lifts && registry_.find(tensor) == nullptr;
    const TensorId id = tensors_.intern(tensor, parameter.origin);
    const StorageId storage = recording_.run.tensors[id].storage;
    if (fresh) {
        tensors_.make_constant(tensor, storage);
        tensors_.place(tensor, storage, requested_.value_or(Placement::host));
    }
    if (recording_.run.storages[storage].first_op == no_id) {
        recording_.run.storages.edit(storage).first_op = id_;
    }
    if (read) {
        reads_.push_back(storage);
    }
    if (written) {
        tensors_.before_write(storage);
        op_.writes.push_back(storage);
    }
    const Placement placement = tensors_.placement(tensor, storage);
    operands_.push_back({tensor.unsafeGetTensorImpl(), storage, placement});
    const bool on_host = placement == Placement::host;
    return {TensorRef{id, tensor.requires_grad(), on_host, is_pinned_end_of_copy(tensor),
                      is_uncoalesced(tensor),
                      on_host && read && parameter.origin != StorageOrigin::received &&
                              !is_by_product(recording_.run, storage)
                          ? host_value(tensor)
                          : std::nullopt}};
}

bool OpWriter::is_pinned_end_of_copy(const at::Tensor& tensor) const {
    return registry_.on_gpu && info_.transfers && is_pinned(tensor);
}

void OpWriter::settle_placement() {
    for (const Operand& operand : operands_) {
        // A 0-dim host tensor goes with tensors anywhere, so it says nothing about the others.
        const bool neutral =
            operand.placement == Placement::host && operand.tensor->dim() == 0 &&
            std::ranges::any_of(operands_, [&](const Operand& other) {
                return other.placement == Placement::undecided &&
                       (other.tensor->dim() > 0 ||
                        recording_.run.storages[other.storage].origin == StorageOrigin::state);
            });
        placement_ = std::min(placement_, neutral ? Placement::undecided : operand.placement);
    }
    for (const Operand& operand : operands_) {
        if (operand.placement == Placement::undecided && placement_ != Placement::undecided) {
            const at::Tensor tensor(
                c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim_copy(operand.tensor));
            tensors_.place(tensor, operand.storage, placement_);
        }
    }
}

void OpWriter::keep_reads() {
    op_.reads = {reads_.begin(), reads_.end()};
    sort_unique(op_.reads);
}

void OpWriter::write_arguments(std::span<const c10::IValue> arguments) {
    const bool flag = info_.hidden_write_flag != no_id && arguments[info_.hidden_write_flag].toBool();
    op_.arguments.reserve(arguments.size());
    for (std::size_t position = 0; position < arguments.size(); ++position) {
        const OperatorInfo::Parameter& parameter = info_.parameters[position];
        if (parameter.enumeration && arguments[position].isInt()) {
            op_.arguments.push_back({name_number(*parameter.enumeration, arguments[position].toInt())});
            continue;
        }
        op_.arguments.push_back(convert(arguments[position], [&](const at::Tensor& tensor) {
            const bool written = parameter.written || (parameter.written_if_flag && flag);
            Argument argument = take_argument(tensor, parameter, written);
            if (parameter.read && !info_.aliases && argument.as<TensorRef>() != nullptr) {
                tensors_.before_read(tensor, operands_.back().storage);
            }
            return argument;
        }));
    }
    settle_placement();
    if (!info_.aliases) {
        keep_reads();
    }
    sort_unique(op_.writes);
}

Argument OpWriter::take_result(const at::Tensor& tensor) {
    if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) {
        return {wrapped_number(tensor)};
    }
    require_recordable(tensor, info_.description.name, registry_.on_gpu);
    returns_tensor_ = true;
    const TensorId id =
        tensors_.intern(tensor, info_.rearranges ? StorageOrigin::state : StorageOrigin::created);
    const StorageId storage = recording_.run.tensors[id].storage;
    const auto source = std::ranges::find(operands_, storage, &Operand::storage);
    if (source == operands_.end() && !info_.rearranges) {
        op_.writes.push_back(storage);
        tensors_.place(
            tensor, storage,
            std::ssize(op_.results) == info_.host_result ? Placement::host : requested_.value_or(placement_));
        if (info_.allocates) {
            tensors_.mark_unfilled(storage);
        }
    } else if (source != operands_.end() && source->placement != Placement::undecided &&
               source->placement != tensors_.placement(tensor, storage)) {
        registry_.set_apart(tensor, source->placement);
    }
    Storage& described = recording_.run.storages.edit(storage);
    if (described.first_op == no_id) {
        described.first_op = id_;
    }
    if (described.origin == StorageOrigin::created && !described.opaque) {
        described.bytes = std::max(described.bytes, static_cast<std::int64_t>(tensor.storage().nbytes()));
    }
    return {TensorRef{id, false, tensors_.placement(tensor, storage) == Placement::host,
                      is_pinned_end_of_copy(tensor)}};
}

void OpWriter::write_results(std::span<const c10::IValue> results) {
    op_.results.reserve(results.size());
    for (const c10::IValue& result : results) {
        op_.results.push_back(convert(result, [&](const at::Tensor& tensor) { return take_result(tensor); }));
    }
    sort_unique(op_.writes);
    if (info_.allocates) {
        op_.kind = OpKind::allocation;
    } else if (info_.built_in && returns_tensor_ && op_.writes.empty()) {
        op_.kind = OpKind::view;
        op_.reads.clear();
    } else if (info_.aliases) {
        keep_reads();
    }
    op_.finished = true;
}

}  // namespace graphstep
