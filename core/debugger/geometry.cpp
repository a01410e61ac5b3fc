#include "core/debugger/geometry.h"

#include <algorithm>
#include <charconv>
#include <numeric>

namespace graphstep {
namespace {

/// Sizes and strides come from a file, so their products must not overflow.
std::int64_t add_product(std::int64_t sum, std::int64_t left, std::int64_t right) {
    constexpr auto largest_offset = static_cast<__int128>(1) << 60;
    return static_cast<std::int64_t>(
        std::clamp(sum + static_cast<__int128>(left) * right, -largest_offset, largest_offset));
}

/// Finds indices along `axes`, which have falling strides, whose offsets add up to `rest`.
bool reach(const Tensor& view, std::span<const std::size_t> axes, std::int64_t rest,
           std::vector<std::int64_t>& index) {
    if (axes.empty() || view.strides[axes.front()] <= 0) {
        return rest == 0;
    }
    std::int64_t inner = 0;
    for (const std::size_t axis : axes.subspan(1)) {
        inner = add_product(inner, view.sizes[axis] - 1, view.strides[axis]);
    }
    const std::int64_t stride = view.strides[axes.front()];
    // More than one step is tried only where the view overlaps itself, as an unfolded one does.
    for (std::int64_t step = std::min(rest / stride, view.sizes[axes.front()] - 1);
         step >= 0 && rest - step * stride <= inner; --step) {
        index[axes.front()] = step;
        if (reach(view, axes.subspan(1), rest - step * stride, index)) {
            return true;
        }
    }
    return false;
}

}  // namespace

std::int64_t element_bytes(const Tensor& tensor) {
    const std::string& name = tensor.dtype;
    std::uint8_t bits = 0;
    std::from_chars(name.data() + std::min(name.find_first_of("0123456789"), name.size()),
                    name.data() + name.size(), bits);
    return std::max(bits / 8, 1);
}

Extent extent_of(const Tensor& tensor) {
    if (std::ranges::count(tensor.sizes, 0) > 0) {
        return {};
    }
    std::int64_t end = add_product(1, tensor.offset, 1);
    for (std::size_t axis = 0; axis < std::min(tensor.sizes.size(), tensor.strides.size()); ++axis) {
        end = add_product(end, tensor.sizes[axis] - 1, tensor.strides[axis]);
    }
    return {add_product(0, tensor.offset, element_bytes(tensor)), add_product(0, end, element_bytes(tensor))};
}

bool may_overlap(const Tensor& left, const Tensor& right) {
    const Extent first = extent_of(left);
    const Extent second = extent_of(right);
    return left.storage == right.storage && first.first < second.end && second.first < first.end;
}

bool covers(const Tensor& outer, const Tensor& inner) {
    const Extent around = extent_of(outer);
    const Extent within = extent_of(inner);
    std::int64_t bytes = element_bytes(outer);
    for (const std::int64_t size : outer.sizes) {
        bytes = add_product(0, bytes, size);
    }
    return outer == inner || (outer.storage == inner.storage && around.end - around.first == bytes &&
                              around.first <= within.first && within.end <= around.end);
}

Tensor slice_of(Tensor tensor, std::span<const AxisSlice> slice) {
    std::vector<std::int64_t> sizes = tensor.sizes;
    std::vector<std::int64_t> strides = tensor.strides;
    for (std::size_t axis = 0; axis < std::min(slice.size(), strides.size()); ++axis) {
        const auto& [start, count, step, dropped] = slice[axis];
        tensor.offset =
            add_product(tensor.offset, step < 0 ? start + (count - 1) * step : start, tensor.strides[axis]);
        sizes[axis] = count;
        strides[axis] = add_product(0, strides[axis], std::abs(step));
    }
    tensor.sizes = sizes;
    tensor.strides = strides;
    return tensor;
}

Tensor element_of(const Tensor& tensor, std::span<const std::int64_t> index) {
    Tensor element{tensor.storage, tensor.dtype, tensor.offset, {}, {}, tensor.conjugate, tensor.negative};
    for (std::size_t axis = 0; axis < std::min(index.size(), tensor.strides.size()); ++axis) {
        element.offset = add_product(element.offset, index[axis], tensor.strides[axis]);
    }
    return element;
}

std::optional<std::vector<std::int64_t>> index_of(const Tensor& view, const Tensor& element) {
    if (!may_overlap(view, element) || view.sizes.size() != view.strides.size()) {
        return std::nullopt;
    }
    std::vector<std::size_t> axes(view.sizes.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::sort(axes, std::greater(), [&](std::size_t axis) { return view.strides[axis]; });
    const Extent wanted = extent_of(element);
    const std::int64_t width = element_bytes(view);
    for (std::int64_t offset = std::max(wanted.first / width, view.offset); offset * width < wanted.end;
         ++offset) {
        if (std::vector<std::int64_t> index(axes.size()); reach(view, axes, offset - view.offset, index)) {
            return index;
        }
    }
    return std::nullopt;
}

}  // namespace graphstep
