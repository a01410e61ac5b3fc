#include "core/analysis/slice.h"

#include <algorithm>
#include <optional>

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

std::vector<std::int64_t> index_in_tensor(std::span<const AxisSlice> slice, std::int64_t flat) {
    std::vector<std::int64_t> index(slice.size());
    for (std::size_t axis = slice.size(); axis-- > 0;) {
        const std::int64_t count = std::max<std::int64_t>(slice[axis].count, 1);
        index[axis] = slice[axis].start + flat % count * slice[axis].step;
        flat /= count;
    }
    return index;
}

std::optional<std::int64_t> place_in_slice(std::span<const AxisSlice> slice,
                                           std::span<const std::int64_t> index) {
    std::int64_t flat = 0;
    for (std::size_t axis = 0; axis < std::min(slice.size(), index.size()); ++axis) {
        const auto [steps, rest] = std::div(index[axis] - slice[axis].start, slice[axis].step);
        if (rest != 0 || steps < 0 || steps >= slice[axis].count) {
            return std::nullopt;
        }
        flat = flat * slice[axis].count + steps;
    }
    return flat;
}

}  // namespace graphstep
