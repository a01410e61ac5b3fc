#include "views/program/program_timeline.h"

#include <QHelpEvent>
#include <QToolTip>

#include "core/base/sort_unique.h"
#include "core/base/text.h"
#include "views/keys/view_keys.h"
#include "views/program/replay_marks.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr double label_width = 130;
constexpr double right_margin = 14;
constexpr double shortest_span_ns = 10'000;

std::string lane_name(const ProgramActivity& process, StreamId stream) {
    if (stream == no_id) {
        return "host";
    }
    const auto [device, is_default] = process.streams.at(stream);
    return (is_default ? "default stream" : fmt::format("stream {}", stream)) +
           (device != 0 ? fmt::format(", cuda:{}", device) : "");
}

}  // namespace

ProgramTimeline::ProgramTimeline(const ProgramRun& run, const RunActivity& activity)
    : run_(run), activity_(activity) {
    setObjectName("program_timeline");
    setAccessibleName("The program's timeline");
    setFocusPolicy(Qt::StrongFocus);
    auto* keys = new ViewKeys(this, "The program's timeline");
    const auto change = [this](auto alter) {
        return [this, alter] {
            alter(axis_);
            update();
        };
    };
    keys->add({Qt::Key_W}, "Zoom in",
              change([this](ZoomedAxis& axis) { axis.zoom(2, width() / 2.0, shortest_span_ns); }));
    keys->add({Qt::Key_S}, "Zoom out",
              change([this](ZoomedAxis& axis) { axis.zoom(0.5, width() / 2.0, 0); }));
    keys->add({Qt::Key_A}, "Pan left", change([this](ZoomedAxis& axis) { axis.pan(-width() / 5.0); }));
    keys->add({Qt::Key_D}, "Pan right", change([this](ZoomedAxis& axis) { axis.pan(width() / 5.0); }));
    connect(&activity, &RunActivity::changed, this, [this] { set_capture(capture_); });
    connect(&run, &ProgramRun::report_changed, this, [this] { set_capture(capture_); });
    connect(&run, &ProgramRun::replaced, this, [this] { axis_.show_all(); });
}

void ProgramTimeline::set_capture(int capture) {
    capture_ = capture;
    process_ = activity_.process_of(capture);
    streams_.clear();
    if (process_ != nullptr) {
        start_ns_ = process_->end_ns;
        for (const auto& [stream, spans] : process_->eager_ops) {
            streams_.push_back(stream);
            start_ns_ = std::min(start_ns_, spans.front().begin_ns);
        }
        for (const auto& [id, graph] : process_->graphs) {
            start_ns_ = std::min(start_ns_, graph.capture.begin_ns);
            streams_.push_back(graph.stream);
            for (const ProgramActivity::Launch& replay : graph.replays) {
                replay.stream != streams_.back() ? streams_.push_back(replay.stream) : void();
            }
        }
        sort_unique(streams_);
    }
    setFixedHeight(static_cast<int>(lane(std::max(static_cast<int>(streams_.size()), 1)).bottom()) + 4);
    update();
}

void ProgramTimeline::lay_out() {
    axis_.lay_out(static_cast<double>(process_->end_ns - start_ns_), label_width + mark_reach,
                  width() - label_width - mark_reach - right_margin);
}

QRectF ProgramTimeline::lane(int number) const {
    return {label_width, fontMetrics().height() + 6 + number * lane_height(), width() - label_width,
            lane_height()};
}

QRectF ProgramTimeline::lane_of(StreamId stream) const {
    return lane(static_cast<int>(std::ranges::lower_bound(streams_, stream) - streams_.begin()));
}

QPoint ProgramTimeline::point_of(std::int64_t replay) {
    lay_out();
    const ProgramActivity::Launch& launch = activity_.graph_of(capture_)->replays.at(replay - 1);
    return QPointF(axis_.x_of(static_cast<double>(launch.time_ns - start_ns_)),
                   lane_of(launch.stream).center().y())
        .toPoint();
}

const Finding& ProgramTimeline::finding_of(const Mark& mark) const {
    return (mark.capture == no_id ? run_.report().findings
                                  : run_.report().captures[mark.capture].findings)[mark.finding];
}

std::vector<ProgramTimeline::Mark> ProgramTimeline::finding_marks() const {
    std::vector<Mark> marks;
    const auto add = [&](const std::vector<Finding>& findings, int capture,
                         const ProgramActivity::Graph* graph) {
        for (int index = 0; index < std::ssize(findings); ++index) {
            const Finding& finding = findings[index];
            const bool has_replay =
                graph != nullptr && finding.replay > 0 && finding.replay <= std::ssize(graph->replays);
            if (finding.severity != Severity::note) {
                marks.push_back({capture, index, 0,
                                 has_replay         ? graph->replays[finding.replay - 1].time_ns
                                 : graph != nullptr ? graph->capture.end_ns
                                 : finding.diagram && !finding.diagram->accesses.empty()
                                     ? process_->time_of_event(finding.diagram->accesses.back().time)
                                     : process_->end_ns});
            }
        }
    };
    add(run_.report().findings, no_id, nullptr);
    for (const auto& [id, graph] : process_->graphs) {
        if (const int capture = activity_.capture_of(graph); capture != no_id) {
            add(run_.report().captures[capture].findings, capture, &graph);
        }
    }
    return marks;
}

void ProgramTimeline::paint_lanes(QPainter& painter) const {
    for (int number = 0; number <= std::ssize(streams_); ++number) {
        const QRectF box = lane(number);
        painter.fillRect(QRectF(0, box.top(), width(), hairline(devicePixelRatioF())), colors().rule);
        painter.setPen(colors().muted);
        painter.drawText(
            QRectF(8, box.top(), label_width - 10, box.height()), Qt::AlignVCenter,
            number < std::ssize(streams_) ? qt(lane_name(*process_, streams_[number])) : "findings");
    }
    const QRectF heading(label_width, 2, width() - label_width - right_margin, fontMetrics().height());
    painter.drawText(heading, Qt::AlignLeft,
                     qt(duration_text(static_cast<double>(start_ns_) + axis_.first())));
    painter.drawText(heading, Qt::AlignRight,
                     qt(duration_text(static_cast<double>(start_ns_) + axis_.first() + axis_.span())));
    painter.drawText(
        heading, Qt::AlignHCenter,
        fontMetrics().elidedText(
            process_->gap_ns
                ? "The log lacks the events in the shaded part"
                : "Launches by the host's clock: grey eager ops, boxed captures, replays as bars, ▼ kept",
            Qt::ElideRight, static_cast<int>(heading.width()) - 160));
    painter.setClipRect(QRectF(label_width, 0, width(), height()));
    for (const auto& [stream, spans] : process_->eager_ops) {
        const QRectF box = lane_of(stream);
        for (double painted = -1; const auto& [begin_ns, end_ns] : spans) {
            const double left =
                std::max({axis_.x_of(static_cast<double>(begin_ns - start_ns_)), painted, 0.0});
            const double right =
                std::min<double>(axis_.x_of(static_cast<double>(end_ns - start_ns_)) + 1, width());
            if (right >= left + 1) {
                painter.fillRect(QRectF(left, box.center().y(), right - left, 7), colors().faint);
                painted = right;
            }
        }
    }
    if (process_->gap_ns) {
        QColor shade = colors().warning;
        shade.setAlpha(40);
        const double left = std::max(axis_.x_of(static_cast<double>(*process_->gap_ns - start_ns_)), 0.0);
        painter.fillRect(QRectF(left, lane(0).top(), width() - left, height()), shade);
    }
}

void ProgramTimeline::paint_graph(QPainter& painter, const ProgramActivity::Graph& graph, int capture) const {
    const auto x_of = [&](std::int64_t time_ns) {
        return std::clamp<double>(axis_.x_of(static_cast<double>(time_ns - start_ns_)), -10, width() + 10);
    };
    const QColor color = stream_color(std::max(capture, 0));
    const bool is_chosen = capture == capture_;
    QRectF box = lane_of(graph.stream).adjusted(0, 4, 0, -4);
    box.setLeft(x_of(graph.capture.begin_ns));
    box.setRight(std::max(x_of(graph.capture.end_ns), box.left() + 3));
    painter.setPen(QPen(color, is_chosen ? 2 : 1));
    painter.setBrush(tint(color, 0.25));
    painter.drawRect(box);
    if (const QString name = capture == no_id ? "" : qt_path(run_.report().captures[capture].file.stem());
        fontMetrics().horizontalAdvance(name) < box.width()) {
        painter.setPen(colors().ink);
        painter.drawText(box, Qt::AlignCenter, name);
    }
    std::map<StreamId, double> painted;
    for (const auto& [time_ns, stream] : graph.replays) {
        if (const double x = x_of(time_ns); x >= painted[stream] + 1) {
            const QRectF bar = lane_of(stream).adjusted(0, 9, 0, -3);
            painter.fillRect(QRectF((painted[stream] = x) - 1, bar.top(), 2.5, bar.height()),
                             is_chosen ? color : tint(color, 0.6));
        }
    }
    for (const KeptReplay& kept :
         capture == no_id ? std::vector<KeptReplay>() : run_.report().captures[capture].kept_replays) {
        if (kept.number > 0 && kept.number <= std::ssize(graph.replays)) {
            const auto& [time_ns, stream] = graph.replays[kept.number - 1];
            paint_kept_mark(painter, {x_of(time_ns), lane_of(stream).top() + 10}, kept);
        }
    }
}

void ProgramTimeline::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), colors().paper);
    if (process_ == nullptr) {
        painter.end();
        return paint_hint(this, activity_.problem().isEmpty()
                                    ? "The program's streams, captures and replays appear here."
                                    : sentence(activity_.problem()));
    }
    lay_out();
    paint_lanes(painter);
    painter.setRenderHint(QPainter::Antialiasing);
    for (const bool chosen : {false, true}) {
        for (const auto& [id, graph] : process_->graphs) {
            if (const int capture = activity_.capture_of(graph); (capture == capture_) == chosen) {
                paint_graph(painter, graph, capture);
            }
        }
    }
    const double middle = lane(static_cast<int>(streams_.size())).center().y();
    for (const Mark& mark : finding_marks()) {
        const double x =
            std::clamp<double>(axis_.x_of(static_cast<double>(mark.time_ns - start_ns_)), -20, width() + 20);
        severity_icon(finding_of(mark).severity).paint(&painter, QRectF(x - 8, middle - 8, 16, 16).toRect());
    }
}

std::optional<ProgramTimeline::Mark> ProgramTimeline::mark_at(QPointF point) {
    if (process_ == nullptr || point.x() < label_width) {
        return std::nullopt;
    }
    lay_out();
    std::optional<Mark> best;
    double nearest = mark_reach;
    const auto consider = [&](const Mark& mark, double bonus) {
        const double distance =
            std::abs(axis_.x_of(static_cast<double>(mark.time_ns - start_ns_)) - point.x());
        if (distance < mark_reach && distance - bonus < nearest) {
            nearest = distance - bonus;
            best = mark;
        }
    };
    if (lane(static_cast<int>(streams_.size())).contains(point)) {
        std::ranges::for_each(finding_marks(), [&](const Mark& mark) { consider(mark, 0); });
    }
    const double time_ns = axis_.value_at(point.x()) + static_cast<double>(start_ns_);
    for (const auto& [id, graph] : process_->graphs) {
        const int capture = activity_.capture_of(graph);
        if (capture != no_id && lane_of(graph.stream).contains(point)) {
            consider({capture, no_id, 0,
                      std::clamp(static_cast<std::int64_t>(time_ns), graph.capture.begin_ns,
                                 std::max(graph.capture.begin_ns, graph.capture.end_ns))},
                     0);
        }
        for (std::int64_t replay = 1; capture != no_id && replay <= std::ssize(graph.replays); ++replay) {
            const ProgramActivity::Launch& launch = graph.replays[replay - 1];
            // Where replays are dense, the one that can be opened is the one that is meant.
            if (lane_of(launch.stream).contains(point)) {
                consider({capture, no_id, replay, launch.time_ns},
                         kept_replay_of(run_.report().captures[capture], replay) != nullptr ? mark_reach : 0);
            }
        }
    }
    return best;
}

bool ProgramTimeline::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip) {
        return QWidget::event(event);
    }
    const auto* help = static_cast<QHelpEvent*>(event);
    const std::optional<Mark> mark = mark_at(help->pos());
    const std::string text =
        !mark                    ? ""
        : mark->finding != no_id ? finding_of(*mark).rule + ": " + finding_of(*mark).message
        : mark->replay > 0       ? replay_title(run_.report().captures[mark->capture], mark->replay)
                                 : "The capture of " + run_.report().captures[mark->capture].target;
    QToolTip::showText(help->globalPos(), mark ? tooltip(qt(text)) : QString(), this);
    return true;
}

void ProgramTimeline::mousePressEvent(QMouseEvent* event) {
    if (const std::optional<Mark> mark = mark_at(event->position());
        mark && event->button() == Qt::LeftButton) {
        Q_EMIT row_chosen(mark->capture, mark->finding);
        if (mark->replay > 0) {
            Q_EMIT replay_chosen(mark->capture, mark->replay);
        }
    }
}

void ProgramTimeline::wheelEvent(QWheelEvent* event) {
    axis_.follow(*event, shortest_span_ns);
    update();
}

}  // namespace graphstep
