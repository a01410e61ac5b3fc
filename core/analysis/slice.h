#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace graphstep {

/// What a slice takes from one axis: `count` indices from `start`, `step` apart.
struct AxisSlice {
    std::int64_t start = 0;
    std::int64_t count = 0;
    std::int64_t step = 1;
    /// Chosen by a single index, so the result lacks this axis.
    bool dropped = false;
    bool operator==(const AxisSlice&) const = default;
};

/// Reads NumPy's basic indexing, such as "[0, ..., 2:-1:2]", with or without the brackets. Returns one
/// entry for each axis of `sizes`, or throws `InputError` with the cause.
std::vector<AxisSlice> parse_slice(std::string_view text, std::span<const std::int64_t> sizes);

std::vector<std::int64_t> sliced_sizes(std::span<const AxisSlice> slice);

/// The index in the whole tensor of the element that is `flat` places into the slice, in C order.
std::vector<std::int64_t> index_in_tensor(std::span<const AxisSlice> slice, std::int64_t flat);
/// The inverse of `index_in_tensor`. Returns nothing if the slice leaves the element out.
std::optional<std::int64_t> place_in_slice(std::span<const AxisSlice> slice,
                                           std::span<const std::int64_t> index);

}  // namespace graphstep
