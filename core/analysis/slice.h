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

/// As `permute` would order them. No `axes` leave them as they are. Throws `InputError` unless `axes` names
/// each once.
std::vector<AxisSlice> permuted(std::span<const AxisSlice> slice, std::span<const int> axes);

/// What `parse_slice` turns back into `slice`.
std::string slice_text(std::span<const AxisSlice> slice);

/// The smallest part of a slice that has both elements. They count as for `index_in_tensor`.
std::vector<AxisSlice> block_between(std::span<const AxisSlice> slice, std::int64_t first,
                                     std::int64_t second, std::span<const int> axes);

/// The index in the whole tensor of the element that is `flat` places into the slice, in C order of the
/// `permuted` axes.
std::vector<std::int64_t> index_in_tensor(std::span<const AxisSlice> slice, std::int64_t flat,
                                          std::span<const int> axes = {});
/// The inverse of `index_in_tensor`. Returns nothing if the slice leaves the element out.
std::optional<std::int64_t> place_in_slice(std::span<const AxisSlice> slice,
                                           std::span<const std::int64_t> index,
                                           std::span<const int> axes = {});

}  // namespace graphstep
