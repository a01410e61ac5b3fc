#include "views/export/timeline_figure.h"

#include <QPicture>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/export/rank_report.h"
#include "core/export/trace_report.h"
#include "core/timeline/activity.h"
#include "views/theme/elided.h"
#include "views/theme/widgets.h"
#include "views/timeline/arrow_painter.h"
#include "views/timeline/legend.h"
#include "views/timeline/time_axis.h"

namespace graphstep {
namespace {

constexpr int most_marker_lines = 6;
constexpr double widest_gutter_share = 0.3;

/// Each device's streams count together, whether the figure shows them or not.
QString busy_note(const Timeline& timeline, const std::vector<RowId>& work, Interval range) {
    std::vector<double> percents;
    for (const auto& [device, rows] : rows_by_device(timeline, work)) {
        percents.push_back(100 * static_cast<double>(sweep_activity(timeline, rows, range).busy_ns) /
                           static_cast<double>(range.duration_ns));
    }
    const auto [least, most] = std::ranges::minmax(percents);
    const bool has_one_stream = timeline.rows[work.front()].lane == timeline.rows[work.back()].lane;
    return qt(percents.size() > 1
                  ? fmt::format("{} GPUs, each busy {:.0f} to {:.0f}%", percents.size(), least, most)
                  : fmt::format("GPU busy {:.0f}%{}", most, has_one_stream ? "" : " over all streams"));
}

QString stack_caption(const ExportJob& job) {
    if (job.stack() == nullptr) {
        return {};
    }
    const RankStack& stack = *job.stack();
    const bool was_moved =
        !job.settings.align.empty() ||
        std::ranges::any_of(job.settings.choices.zero_ns, [](std::int64_t ns) { return ns != 0; });
    QStringList parts{qt(stack.lateness.summary), was_moved ? QString() : qt(alignment_text(stack))};
    std::ranges::transform(stack_sentences(stack, false), std::back_inserter(parts), qt_line);
    parts.removeAll(QString());
    return parts.join(' ') + ' ';
}

class TimelineFigure {
public:
    explicit TimelineFigure(const ExportJob& job)
        : arrangement_(job.arrange(Medium::figure)),
          layout_(arrangement_, Figure::look_for(job.settings)),
          look_(layout_.look()),
          em_(look_.text_height()),
          width_(Figure::width_for(job.settings)),
          range_(job.settings.range.value_or(arrangement_.extent())),
          scale_{layout_.gutter_width(widest_gutter_share * width_), width_ - look_.pixel,
                 static_cast<double>(range_.start_ns), static_cast<double>(range_.end_ns())},
          axis_(scale_, look_),
          markers_(arrangement_.choices.markers, scale_, look_, most_marker_lines) {
        if (layout_.height() == 0) {
            throw InputError("there is no lane to draw: {}",
                             arrangement_.files.front()->rows.empty()
                                 ? "the file has no slices"
                                 : "each is hidden, or has nothing but instants in the range");
        }
        // The legend and the caption tell of what is painted, so a first pass finds that out.
        QPicture scratch;
        QPainter painter(&scratch);
        SlicePainter slices(layout_);
        paint_lanes(painter, slices, tally_);
        legend_.emplace(job.settings.legend ? tally_ : PaintTally(), look_, width_);
        caption_ = job.settings.caption ? wrapped(stack_caption(job) + caption_text(), look_.font, width_)
                                        : QStringList();
        for (const Band& band : arrangement_.bands) {
            if (band.is_heading() && !band.hidden) {
                heading_notes_[&band] = heading_note(band, job.settings.caption);
            }
        }
    }

    QSizeF size() const {
        return {width_,
                markers_.height() + layout_.height() + axis_height() + legend_->height() + caption_height()};
    }

    QStringList remarks() const {
        QStringList told;
        const auto tell = [&](std::int64_t count, const char* noun, const char* what) {
            if (count > 0) {
                told.append(qt(count_text(count, noun) + what));
            }
        };
        tell(tally_.merged, "event", " under 0.5 pt merged");
        tell(tally_.shortened_labels, "label", " shortened");
        tell(tally_.arrows_left_out, "arrow", " left out for clarity");
        const QFontMetricsF metrics(look_.font);
        tell(std::ranges::count_if(layout_.places_between(0, layout_.height()),
                                   [&](const BandLayout::Place& place) {
                                       return !place.band->is_heading() &&
                                              metrics.horizontalAdvance(
                                                  qt_line(layout_.name_of(*place.band))) > name_room();
                                   }),
             "lane name", " clipped");
        return told;
    }

    void paint(QPainter& painter) const {
        painter.translate(0, markers_.height());
        paint_grid(painter);
        PaintTally again;
        SlicePainter slices(layout_);
        paint_lanes(painter, slices, again);
        painter.translate(0, -markers_.height());
        markers_.paint(painter, markers_.height() + layout_.height());
        painter.translate(0, markers_.height());
        slices.paint_labels(painter);
        paint_names(painter);
        painter.translate(0, layout_.height());
        paint_axis(painter);
        painter.translate(0, axis_height());
        legend_->paint(painter);
        painter.translate(0, legend_->height());
        painter.setFont(look_.font);
        painter.setPen(look_.palette.muted);
        for (int line = 0; line < caption_.size(); ++line) {
            draw_line_of_text(painter, {0, (line + 0.8) * em_}, caption_[line]);
        }
    }

private:
    double axis_height() const { return 4 * look_.pixel + 2.3 * em_; }
    double caption_height() const {
        return caption_.isEmpty() ? 0 : (static_cast<double>(caption_.size()) + 0.4) * em_;
    }
    double name_room() const { return scale_.left - 6 * look_.pixel; }

    /// How long the section is, and how busy in the part that is shown. Without a caption, its method too.
    QString heading_note(const Band& heading, bool has_caption) const {
        const Timeline& timeline = arrangement_.timeline_of(heading);
        const Section& section = timeline.sections[heading.section];
        const Interval shown = arrangement_.part_within(heading, range_);
        const std::vector<RowId> work = timeline.rows_in(heading.section, Layer::work);
        QStringList parts;
        if (timeline.stacked) {
            parts.append(qt(timeline.stacked->rank_lateness));
        } else if (shown.duration_ns == section.duration_ns) {
            parts.append(qt(duration_text(section.duration_ns)));
        }
        if (!work.empty() && is_gpu_work(timeline.labels.kind(timeline.slices(work.front()).front().label)) &&
            shown.duration_ns > 0) {
            parts.append(busy_note(timeline, work, shown));
        }
        if (!has_caption && section.method.starts_with("not measured")) {
            parts.append("not measured");
        }
        return parts.join(", ");
    }

    QString caption_text() const {
        QStringList machines;
        // By method, whose it is.
        std::vector<std::pair<QString, QStringList>> methods;
        for (const Band& band : arrangement_.bands) {
            if (band.is_heading() && !band.hidden) {
                const Timeline& timeline = arrangement_.timeline_of(band);
                const bool differ = std::ranges::any_of(arrangement_.files, [&](const TimelinePtr& other) {
                    return other->caption != timeline.caption;
                });
                machines.append(qt_line(
                    (differ ? (timeline.sections.size() == 1 ? band.name : timeline.short_title()) + ": "
                            : "") +
                    timeline.caption));
                const QString method = qt_line(timeline.sections[band.section].method);
                const auto same = std::ranges::find(methods, method, &std::pair<QString, QStringList>::first);
                (same == methods.end() ? methods.emplace_back(method, QStringList()) : *same)
                    .second.append(qt_line(band.name));
            }
        }
        machines.removeDuplicates();
        for (const auto& [method, names] : methods) {
            machines.append((methods.size() == 1 ? "Times" : names.join(" and ")) + ": " + method + ".");
        }
        if (tally_.has_critical && std::ranges::any_of(arrangement_.files, [](const TimelinePtr& file) {
                return file->origins.empty();
            })) {
            machines.append("The critical path is inferred from the times.");
        }
        if (tally_.merged > 0) {
            machines.append("Short bars are merged events, taller where busier.");
        }
        if (tally_.arrows_left_out > 0 &&
            std::ranges::any_of(tally_.arrows, [](std::int64_t count) { return count > 0; })) {
            machines.append("Not all arrows are drawn.");
        }
        return machines.join(' ');
    }

    void paint_lanes(QPainter& painter, SlicePainter& slices, PaintTally& tally) const {
        slices.paint(painter, scale_, 0, layout_.height(), tally);
        paint_arrows(
            painter, layout_, scale_, [this](int file, RowId row) { return layout_.top_of(file, row); },
            tally);
    }

    void paint_grid(QPainter& painter) const {
        std::vector<QLineF> lines;
        for (const BandLayout::Place& place : layout_.places_between(0, layout_.height())) {
            const double bottom = place.top + place.height;
            lines.emplace_back(place.band->is_heading() ? 0 : scale_.left, bottom, scale_.right, bottom);
            for (const TimeAxis::Tick& tick :
                 std::span(axis_.ticks).first(place.band->is_heading() ? 0 : axis_.ticks.size())) {
                lines.emplace_back(tick.x, place.top, tick.x, bottom);
            }
        }
        painter.setPen(QPen(look_.palette.rule, look_.pixel / 2));
        painter.drawLines(lines.data(), static_cast<int>(lines.size()));
    }

    void paint_names(QPainter& painter) const {
        const QFontMetricsF metrics(look_.font);
        const QFontMetricsF bold(look_.bold());
        for (const BandLayout::Place& place : layout_.places_between(0, layout_.height())) {
            const QString name = qt_line(layout_.name_of(*place.band));
            const double middle = place.top + place.height / 2;
            painter.setPen(look_.palette.ink);
            if (!place.band->is_heading()) {
                const QString shown = elided(metrics, name, Qt::ElideMiddle, name_room());
                painter.setFont(look_.font);
                draw_line_of_text(painter, {name_room() - metrics.horizontalAdvance(shown), middle}, shown);
                continue;
            }
            const QString note =
                elided(metrics, heading_notes_.at(place.band), Qt::ElideRight,
                       arrangement_.timeline_of(*place.band).stacked ? 0.8 * width_ : width_ / 2);
            const double note_width = metrics.horizontalAdvance(note) + 0.6 * em_;
            const QString shown = elided(bold, name, Qt::ElideMiddle, width_ - note_width);
            // A marker's line passes behind it.
            painter.fillRect(QRectF(0, middle - em_ / 2, bold.horizontalAdvance(shown) + note_width, em_),
                             Qt::white);
            painter.setFont(look_.bold());
            draw_line_of_text(painter, {0, middle}, shown);
            painter.setFont(look_.font);
            painter.setPen(look_.palette.muted);
            draw_line_of_text(painter, {bold.horizontalAdvance(shown) + 0.6 * em_, middle}, note);
        }
    }

    void paint_axis(QPainter& painter) const {
        const QFontMetricsF metrics(look_.font);
        const double tick_length = 4 * look_.pixel;
        painter.setFont(look_.font);
        painter.setPen(QPen(look_.palette.ink, look_.pixel));
        painter.drawLine(QLineF(scale_.left, 0, scale_.right, 0));
        const auto centred = [&](double x, double y, const QString& text) {
            const double width = metrics.horizontalAdvance(text);
            draw_line_of_text(painter, {std::max(std::min(x - width / 2, width_ - width), 0.0), y}, text);
        };
        for (const TimeAxis::Tick& tick : axis_.ticks) {
            painter.drawLine(QLineF(tick.x, 0, tick.x, tick_length));
            centred(tick.x, tick_length + 0.6 * em_, tick.label);
        }
        centred((scale_.left + scale_.right) / 2, tick_length + 1.6 * em_, "Time (" + axis_.unit + ")");
    }

    Arrangement arrangement_;
    BandLayout layout_;
    const TimelineLook& look_;
    double em_;
    double width_;
    Interval range_;
    TimeScale scale_;
    TimeAxis axis_;
    MarkerStrip markers_;
    PaintTally tally_;
    std::optional<Legend> legend_;
    QStringList caption_;
    std::map<const Band*, QString> heading_notes_;
};

}  // namespace

Figure timeline_figure(const ExportJob& job) {
    const auto figure = std::make_shared<const TimelineFigure>(job);
    return {"graphstep timeline", figure->size(), [figure](QPainter& painter) { figure->paint(painter); },
            figure->remarks()};
}

}  // namespace graphstep
