#include "core/engine/values/compare.h"

#include <cstring>
#include <limits>

#include "core/base/error.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/memory.h"

namespace graphstep {

bool same_bytes(const at::Tensor& reference, const at::Tensor& value) {
    if (is_opaque(reference) || is_opaque(value) || reference.scalar_type() != value.scalar_type() ||
        reference.sizes() != value.sizes()) {
        return false;
    }
    const bool comparable = reference.strides() == value.strides() &&
                            reference.is_non_overlapping_and_dense() &&
                            reference.is_conj() == value.is_conj() && reference.is_neg() == value.is_neg();
    const at::Tensor left = comparable ? reference : reference.resolve_conj().resolve_neg().contiguous();
    const at::Tensor right = comparable ? value : value.resolve_conj().resolve_neg().contiguous();
    if (left.numel() == 0 || (left.is_cpu() && right.is_cpu())) {
        return left.numel() == 0 ||
               std::memcmp(left.const_data_ptr(), right.const_data_ptr(), left.nbytes()) == 0;
    }
    const auto bytes_in = [](const at::Tensor& dense) {
        return Memory::of(dense).as_bytes().narrow(0, dense.storage_offset() * dense.element_size(),
                                                   static_cast<std::int64_t>(dense.nbytes()));
    };
    return bytes_in(left).equal(bytes_in(right).to(left.device()));
}

at::Tensor strided(const at::Tensor& tensor) {
    const DirectDispatch direct;
    if (tensor.is_meta()) {
        throw InputError("a tensor on the meta device has no values");
    }
    if (tensor.is_nested()) {
        return tensor.to_padded_tensor(0);
    }
    if (tensor.is_quantized()) {
        return tensor.dequantize();
    }
    if (tensor.layout() != c10::kStrided) {
        return tensor.to_dense();
    }
    return tensor._is_zerotensor() ? tensor.clone() : tensor;
}

at::Tensor widened(const at::Tensor& tensor) {
    const DirectDispatch direct;
    return strided(tensor).to(tensor.is_complex() ? c10::kComplexDouble : c10::kDouble);
}

double scale_of(const at::Tensor& tensor) {
    const DirectDispatch direct;
    return tensor.numel() == 0 ? 0 : widened(tensor).abs().nan_to_num(0, 0).max().item<double>();
}

double share_beyond(const at::Tensor& reference, const at::Tensor& value, double limit) {
    const DirectDispatch direct;
    const at::Tensor close =
        widened(value).to(reference.device()).isclose(widened(reference), 0, limit, true);
    return 1 - close.sum().item<double>() / static_cast<double>(close.numel());
}

Deviation deviation(const at::Tensor& reference, const at::Tensor& value) {
    const DirectDispatch direct;
    if (reference.is_meta() || value.is_meta() || same_bytes(reference, value)) {
        return {};
    }
    const at::Tensor expected = widened(reference);
    const at::Tensor actual = widened(value).to(expected.device());
    if (expected.sizes() != actual.sizes()) {
        return {std::max<std::int64_t>(expected.numel(), 1), infinity, 1};
    }
    // float64 cannot tell large integers apart.
    const bool integers =
        !is_opaque(reference) && reference.scalar_type() == c10::kLong && value.scalar_type() == c10::kLong;
    const at::Tensor equal =
        integers ? reference.eq(value.to(reference.device()))
                 : expected.eq(actual).logical_or(expected.isnan().logical_and(actual.isnan()));
    const std::int64_t differing = equal.numel() - equal.sum().item<std::int64_t>();
    if (differing == 0) {
        return {};
    }
    const at::Tensor distance =
        actual.sub(expected).abs().nan_to_num(infinity, infinity).masked_fill(equal, 0);
    return {differing, distance.max().item<double>(), scale_of(expected)};
}

}  // namespace graphstep
