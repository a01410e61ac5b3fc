#include "views/timeline/band_layout.h"

#include <QFontMetricsF>

#include "views/theme/widgets.h"

namespace graphstep {

BandLayout::BandLayout(const Arrangement& arrangement, TimelineLook look)
    : arrangement_(arrangement), look_(std::move(look)), line_height_(look_.text_height() + 3 * look_.pixel) {
    for (const TimelinePtr& file : arrangement.files) {
        row_tops_.emplace_back(file->rows.size(), -1);
    }
    const QFontMetricsF metrics(look_.font);
    const double gap = 4 * look_.pixel;
    for (const bool pinned : {true, false}) {
        pinned_height_ = height_;
        for (const Band& band : arrangement.bands) {
            if (band.hidden || band.pinned != pinned) {
                continue;
            }
            height_ += band.is_heading() && look_.is_figure && !places_.empty() ? gap : 0;
            // The arrows of graph launches fan out, and need room to.
            const bool receives_launches =
                look_.is_figure && arrangement.choices.arrows && !band.is_heading() && !places_.empty() &&
                !places_.back().band->is_heading() &&
                arrangement.timeline_of(band).rows[band.lines.front().front()].layer == Layer::graphs &&
                arrangement.timeline_of(band).lanes[places_.back().band->lane].kind == LaneKind::host;
            if (receives_launches) {
                height_ += line_height_;
            }
            const bool is_counter = !band.is_heading() &&
                                    arrangement.timeline_of(band).lanes[band.lane].kind == LaneKind::counter;
            places_.push_back(
                {&band, height_,
                 std::max<double>(band.lines.size(), is_counter ? lines_of_a_counter : 1) * line_height_ +
                     gap});
            for (std::size_t line = 0; line < band.lines.size(); ++line) {
                for (const RowId row : band.lines[line]) {
                    row_tops_[band.file][row] = height_ + gap / 2 + static_cast<double>(line) * line_height_;
                }
            }
            height_ += places_.back().height;
            widest_name_ = std::max(
                widest_name_, band.is_heading() ? 0 : metrics.horizontalAdvance(qt_line(name_of(band))));
            widest_name_ = std::max(widest_name_, is_counter && !look_.is_figure
                                                      ? metrics.horizontalAdvance("0 to 88,888,888,888")
                                                      : 0);
        }
    }
}

std::string BandLayout::name_of(const Band& band) const {
    const Timeline& timeline = arrangement_.timeline_of(band);
    return band.pinned && (arrangement_.files.size() > 1 || timeline.sections.size() > 1)
               ? band.name + " · " + timeline.heading_of(band.section)
               : band.name;
}

double BandLayout::gutter_width(double most) const {
    return std::ceil(std::min(widest_name_ + (look_.is_figure ? 7 : 30) * look_.pixel, most));
}

std::span<const BandLayout::Place> BandLayout::places_between(double top, double bottom) const {
    const auto first = std::ranges::upper_bound(places_, top, {},
                                                [](const Place& place) { return place.top + place.height; });
    return {first, std::ranges::upper_bound(first, places_.end(), bottom, {}, &Place::top)};
}

std::optional<double> BandLayout::top_of(int file, RowId row) const {
    return row_tops_[file][row] < 0 ? std::nullopt : std::optional(row_tops_[file][row]);
}

QRectF BandLayout::rect_of(const TimeScale& scale, Interval shown_time, double top) const {
    const double left = scale.clamped_x(static_cast<double>(shown_time.start_ns));
    return {left, top,
            std::max(scale.clamped_x(static_cast<double>(shown_time.end_ns())) - left, look_.pixel),
            line_height_ - look_.pixel};
}

std::optional<Pick> BandLayout::pick_at(const TimeScale& scale, QPointF point) const {
    const std::span<const Place> here = places_between(point.y(), point.y());
    if (here.empty() || here.front().band->is_heading() || point.x() < scale.left) {
        return std::nullopt;
    }
    const Band& band = *here.front().band;
    const double line = (point.y() - *top_of(band.file, band.lines.front().front())) / line_height_;
    const Timeline& timeline = arrangement_.timeline_of(band);
    const auto ns_at = [&](double x) {
        return std::llround(scale.ns_at(x)) + arrangement_.zero_of(band.file);
    };
    for (const double slack : {0.0, 2 * look_.pixel}) {
        for (const RowId row :
             band.lines[std::clamp<std::size_t>(std::max(line, 0.0), 0, band.lines.size() - 1)]) {
            const std::size_t index = timeline.rows[row].content.first_reaching(ns_at(point.x() - slack));
            if (index < timeline.slices(row).size() &&
                timeline.slices(row)[index].time.start_ns <= ns_at(point.x() + slack)) {
                return Pick{band.file, {row, static_cast<std::uint32_t>(index)}};
            }
        }
    }
    return std::nullopt;
}

}  // namespace graphstep
