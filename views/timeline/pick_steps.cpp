#include "views/timeline/pick_steps.h"

#include <algorithm>

namespace graphstep {
namespace {

bool line_holds(const Band& band, const std::vector<RowId>& line, Pick pick) {
    return band.file == pick.file && std::ranges::count(line, pick.slice.row) > 0;
}

std::optional<Pick> nearest_on_line(const Arrangement& arrangement, int file, const std::vector<RowId>& line,
                                    std::int64_t ns) {
    std::vector<Pick> near;
    for (const RowId row : line) {
        const std::size_t reaching =
            arrangement.files[file]->rows[row].content.first_reaching(ns + arrangement.zero_of(file));
        for (const std::size_t index : {reaching, reaching - 1}) {
            if (index < arrangement.files[file]->slices(row).size()) {
                near.push_back({file, {row, static_cast<std::uint32_t>(index)}});
            }
        }
    }
    const auto nearest = std::ranges::min_element(near, {}, [&](Pick pick) {
        const Interval time = time_of(arrangement, pick);
        return std::max(time.start_ns - ns, ns - time.end_ns());
    });
    return nearest == near.end() ? std::nullopt : std::optional(*nearest);
}

}  // namespace

const Band* band_of(const Arrangement& arrangement, Pick pick) {
    const auto found = std::ranges::find_if(arrangement.bands, [&](const Band& band) {
        return std::ranges::any_of(
            band.lines, [&](const std::vector<RowId>& line) { return line_holds(band, line, pick); });
    });
    return found == arrangement.bands.end() ? nullptr : &*found;
}

std::optional<Pick> pick_on_next_line(const BandLayout& layout, std::optional<Pick> from, std::int64_t ns,
                                      int direction) {
    std::vector<std::pair<int, const std::vector<RowId>*>> lines;
    std::ptrdiff_t current = -1;
    for (const BandLayout::Place& place : layout.places_between(0, layout.height())) {
        for (const std::vector<RowId>& line : place.band->lines) {
            current = from && line_holds(*place.band, line, *from) ? std::ssize(lines) : current;
            lines.emplace_back(place.band->file, &line);
        }
    }
    for (std::ptrdiff_t next = current < 0 && direction < 0 ? std::ssize(lines) - 1 : current + direction;
         next >= 0 && next < std::ssize(lines); next += direction) {
        if (const std::optional<Pick> pick =
                nearest_on_line(layout.arrangement(), lines[next].first, *lines[next].second, ns)) {
            return pick;
        }
    }
    return std::nullopt;
}

Interval range_with_next_slice(const Arrangement& arrangement, int file, RowId row, Interval range,
                               int direction) {
    const std::span<const Slice> slices = arrangement.files[file]->slices(row);
    const std::int64_t zero = arrangement.zero_of(file);
    std::int64_t start = range.start_ns;
    std::int64_t end = range.end_ns();
    if (direction > 0) {
        const auto after = std::ranges::upper_bound(slices, end + zero, {},
                                                    [](const Slice& slice) { return slice.time.end_ns(); });
        end = after == slices.end() ? end : after->time.end_ns() - zero;
    } else {
        const auto first = std::ranges::lower_bound(slices, start + zero, {},
                                                    [](const Slice& slice) { return slice.time.start_ns; });
        start = first == slices.begin() ? start : std::prev(first)->time.start_ns - zero;
    }
    return {start, end - start};
}

}  // namespace graphstep
