#include "core/engine/replay/view_bounds.h"

#include <algorithm>
#include <array>

#include "core/analysis/op_knowledge.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/debugger/geometry.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

/// Beyond any memory, and small enough to add to an offset.
constexpr std::int64_t farthest_offset = std::int64_t{1} << 60;

std::optional<std::int64_t> offset_argument(const OpCall& call, std::string_view parameter) {
    const auto* offset = call[parameter].as<std::int64_t>();
    return offset == nullptr ? std::nullopt
                             : std::optional(std::clamp(*offset, -farthest_offset, farthest_offset));
}

/// Anything but a list of integers gives an entry that no view may have.
Argument::Integers integers_argument(const OpCall& call, std::string_view parameter) {
    const Argument& argument = call[parameter];
    if (const auto* integers = argument.as<Argument::Integers>()) {
        return *integers;
    }
    return argument.is_none() || argument == Argument{Argument::List()} ? Argument::Integers()
                                                                        : Argument::Integers{-1};
}

/// The tensor whose memory is viewed. A storage cannot be recorded as an argument, so the result stands for
/// it.
TensorId viewed_tensor(const OpCall& call) {
    if (const TensorRef* source = call.tensor("source")) {
        return source->id;
    }
    const std::vector<TensorId> tensors =
        tensor_ids(call.called.parameter("source") != no_id ? call.op.results : call.op.arguments);
    return tensors.empty() ? no_id : tensors.front();
}

Tensor requested_view(const OpCall& call, const Tensor& viewed) {
    Tensor view{viewed.storage, viewed.dtype, viewed.offset, integers_argument(call, "size"),
                integers_argument(call, "stride")};
    if (const auto offset = offset_argument(call, "storage_offset")) {
        view.offset = *offset + (call.tensor("source") != nullptr ? viewed.offset : 0);
    }
    view.offset += offset_argument(call, "offset_increment").value_or(0);
    if (const auto* dtype = call["dtype"].as<Named>()) {
        view.dtype = dtype->name;
        view.offset = offset_argument(call, "offset_bytes").value_or(0) / element_bytes(view);
    }
    if (view.strides.empty()) {
        std::vector<std::int64_t> strides(view.sizes.size(), 1);
        for (std::size_t axis = view.sizes.size(); axis-- > 1;) {
            if (__builtin_mul_overflow(strides[axis], view.sizes[axis], &strides[axis - 1])) {
                strides[axis - 1] = farthest_offset;
            }
        }
        view.strides = strides;
    }
    return view;
}

bool lies_within(const Tensor& view, std::int64_t bytes) {
    const auto is_negative = [](std::int64_t number) { return number < 0; };
    return view.offset >= 0 && view.sizes.size() == view.strides.size() &&
           std::ranges::none_of(view.sizes, is_negative) && std::ranges::none_of(view.strides, is_negative) &&
           extent_of(view).end <= bytes;
}

[[noreturn]] void refuse_view(const std::string& op, const Tensor& view, std::int64_t bytes) {
    throw InputError(
        "{} reaches outside its storage of {}, with the sizes {}, strides {} and offset {}, so the capture "
        "will not be replayed",
        op, bytes_text(bytes), index_text(view.sizes), index_text(view.strides), view.offset);
}

}  // namespace

bool takes_view_by_numbers(const Operator& called) {
    static constexpr auto names = std::to_array<std::string_view>(
        {"as_strided", "as_strided_", "as_strided_copy", "as_strided_scatter", "_reshape_alias",
         "_reshape_alias_copy", "set", "set_", "resize_", "prims::as_strided", "prims::as_strided_scatter",
         "inductor::_reinterpret_tensor", "inductor::_alloc_from_pool"});
    return std::ranges::count(names, called.short_name()) > 0 && called.parameter("size") != no_id;
}

void require_view_in_bounds(const Symbols& symbols, const Run& run, OpId id, const RunState& state) {
    const Op& op = run.ops[id];
    const OpCall call{symbols.operators[op.operator_id], run, op};
    const TensorId viewed = viewed_tensor(call);
    if (viewed == no_id) {
        return;
    }
    const Memory& memory = state.memory[run.tensors[viewed].storage];
    std::int64_t bytes = memory.size();
    // A model may make views of a tensor whose storage it has freed. They are refused where they are used.
    if (!memory.bytes || !lies_within(run.tensors[viewed], bytes)) {
        return;
    }
    const Tensor view = requested_view(call, run.tensors[viewed]);
    if (call.called.short_name() == "resize_") {
        // It grows the storage, as far as it did in the model.
        for_each_tensor(op.results, [&](const TensorRef& result) {
            bytes = std::max(bytes, extent_of(run.tensors[result.id]).end);
        });
    }
    if (!lies_within(view, bytes)) {
        refuse_view(op_text(symbols, run, id), view, bytes);
    }
}

void require_results_in_bounds(const Symbols& symbols, const Run& run, OpId id) {
    for_each_tensor(run.ops[id].results, [&](const TensorRef& result) {
        // Other memory is recorded with its size at the start, and an op may grow it.
        const Storage& storage = run.storage_of(result.id);
        if (storage.origin == StorageOrigin::created && !storage.opaque &&
            !lies_within(run.tensors[result.id], storage.bytes)) {
            refuse_view("the result of " + op_text(symbols, run, id), run.tensors[result.id], storage.bytes);
        }
    });
}

}  // namespace graphstep
