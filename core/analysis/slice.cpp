#include "core/analysis/slice.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "core/base/error.h"
#include "core/base/text.h"

namespace graphstep {
namespace {

/// Beyond any axis, and small enough that arithmetic on it cannot overflow.
constexpr std::int64_t farthest = std::int64_t{1} << 60;

std::optional<std::int64_t> bound(std::string_view text) {
    if (text.empty()) {
        return std::nullopt;
    }
    const std::optional<std::int64_t> number = parse_integer(text);
    if (!number) {
        throw InputError("'{}' is not a whole number", text);
    }
    return std::clamp(*number, -farthest, farthest);
}

AxisSlice parse_axis(std::string_view text, std::size_t axis, std::int64_t size) {
    const std::vector<std::string_view> parts = split(text, ":");
    if (text.empty() || parts.size() > 3) {
        throw InputError("expected an index or start:stop:step for axis {}, not '{}'", axis, text);
    }
    if (parts.size() == 1) {
        const std::int64_t index = *bound(text);
        if (index < -size || index >= size) {
            throw InputError("index {} is outside axis {}, whose size is {}", text, axis, size);
        }
        return {index < 0 ? index + size : index, 1, 1, true};
    }
    const std::int64_t step = parts.size() == 3 ? bound(parts[2]).value_or(1) : 1;
    if (step == 0) {
        throw InputError("a step cannot be 0");
    }
    const std::int64_t lowest = step > 0 ? 0 : -1;
    const std::int64_t highest = size + lowest;
    const auto resolve = [&](std::string_view part, std::int64_t otherwise) {
        const std::optional<std::int64_t> value = bound(part);
        return value ? std::clamp(*value < 0 ? *value + size : *value, lowest, highest) : otherwise;
    };
    const std::int64_t start = resolve(parts[0], step > 0 ? lowest : highest);
    const std::int64_t reach = (resolve(parts[1], step > 0 ? highest : lowest) - start) * (step > 0 ? 1 : -1);
    const std::int64_t count = reach > 0 ? (reach - 1) / std::abs(step) + 1 : 0;
    return {count > 0 ? start : 0, count, count > 1 ? step : 1};
}

}  // namespace

std::vector<AxisSlice> parse_slice(std::string_view text, std::span<const std::int64_t> sizes) {
    text = trimmed(text);
    if (text.starts_with('[') && text.ends_with(']')) {
        text = text.substr(1, text.size() - 2);
    }
    std::vector<std::string_view> items = split(text, ",");
    if (items.back().empty()) {
        items.pop_back();
    }
    // A new axis of size 1 changes nothing that is shown.
    std::erase(items, "None");
    const auto ellipses = std::ranges::count(items, "...");
    if (ellipses > 1) {
        throw InputError("a slice can have only one ...");
    }
    const auto given = static_cast<std::size_t>(std::ssize(items) - ellipses);
    if (given > sizes.size()) {
        throw InputError("the slice has {}, but the tensor has {}", count_text(given, "index", "indices"),
                         count_text(std::ssize(sizes), "axis", "axes"));
    }
    auto rest = std::ranges::find(items, "...");
    items.insert(rest == items.end() ? rest : items.erase(rest), sizes.size() - given, ":");
    std::vector<AxisSlice> slice;
    slice.reserve(sizes.size());
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
        slice.push_back(parse_axis(items[axis], axis, sizes[axis]));
    }
    return slice;
}

std::vector<std::int64_t> sliced_sizes(std::span<const AxisSlice> slice) {
    std::vector<std::int64_t> sizes;
    for (const AxisSlice& axis : slice) {
        if (!axis.dropped) {
            sizes.push_back(axis.count);
        }
    }
    return sizes;
}

std::vector<AxisSlice> permuted(std::span<const AxisSlice> slice, std::span<const int> axes) {
    if (!axes.empty() &&
        !std::ranges::is_permutation(axes, std::views::iota(0, static_cast<int>(slice.size())))) {
        throw InputError("the order of the axes does not fit a tensor with {}",
                         count_text(std::ssize(slice), "axis", "axes"));
    }
    std::vector<AxisSlice> result(slice.begin(), slice.end());
    std::ranges::transform(axes, result.begin(), [&](int axis) { return slice[axis]; });
    return result;
}

std::string slice_text(std::span<const AxisSlice> slice) {
    std::string text;
    for (const auto& [start, count, step, dropped] : slice) {
        const std::int64_t stop = start + (count - 1) * step + (step > 0 ? 1 : -1);
        text += (text.empty() ? "" : ", ") +
                (dropped ? std::to_string(start)
                         : fmt::format("{}:{}{}", start, stop < 0 ? "" : std::to_string(stop),
                                       step == 1 ? "" : fmt::format(":{}", step)));
    }
    return "[" + text + "]";
}

std::vector<AxisSlice> block_between(std::span<const AxisSlice> slice, std::int64_t first,
                                     std::int64_t second, std::span<const int> axes) {
    const std::vector<std::int64_t> from = index_in_tensor(slice, first, axes);
    const std::vector<std::int64_t> to = index_in_tensor(slice, second, axes);
    std::vector<AxisSlice> block(slice.begin(), slice.end());
    for (std::size_t axis = 0; axis < block.size(); ++axis) {
        const std::int64_t steps = (to[axis] - from[axis]) / block[axis].step;
        block[axis].start = steps < 0 ? to[axis] : from[axis];
        block[axis].count = std::abs(steps) + 1;
        block[axis].step = steps == 0 ? 1 : block[axis].step;
    }
    return block;
}

std::vector<std::int64_t> index_in_tensor(std::span<const AxisSlice> slice, std::int64_t flat,
                                          std::span<const int> axes) {
    std::vector<std::int64_t> index(slice.size());
    for (std::size_t place = slice.size(); place-- > 0;) {
        const std::size_t axis = axes.empty() ? place : axes[place];
        const std::int64_t count = std::max<std::int64_t>(slice[axis].count, 1);
        index[axis] = slice[axis].start + flat % count * slice[axis].step;
        flat /= count;
    }
    return index;
}

std::optional<std::int64_t> place_in_slice(std::span<const AxisSlice> slice,
                                           std::span<const std::int64_t> index, std::span<const int> axes) {
    std::int64_t flat = 0;
    if (index.size() != slice.size()) {
        return std::nullopt;
    }
    for (std::size_t place = 0; place < slice.size(); ++place) {
        const std::size_t axis = axes.empty() ? place : axes[place];
        const auto [steps, rest] = std::div(index[axis] - slice[axis].start, slice[axis].step);
        if (rest != 0 || steps < 0 || steps >= slice[axis].count) {
            return std::nullopt;
        }
        flat = flat * slice[axis].count + steps;
    }
    return flat;
}

}  // namespace graphstep
