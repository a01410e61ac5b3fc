#include "views/program/program_timeline.h"

#include <QHelpEvent>
#include <QToolTip>

#include "core/base/sort_unique.h"
#include "core/base/text.h"
#include "views/keys/view_keys.h"
#include "views/program/replay_marks.h"
#include "views/theme/elided.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr double lane_names_width = 130;
constexpr double lanes_right_margin = 14;
constexpr double fewest_ops = 8;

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
              change([this](ZoomedAxis& axis) { axis.zoom(2, width() / 2.0, fewest_ops); }));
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
        for (const auto& [stream, spans] : process_->eager_ops) {
            streams_.push_back(stream);
        }
        for (const auto& [id, graph] : process_->graphs) {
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
    axis_.lay_out(static_cast<double>(process_->end), lane_names_width + mark_reach,
                  width() - lane_names_width - mark_reach - lanes_right_margin);
}

QRectF ProgramTimeline::box_of(StreamId stream, std::int64_t begin, std::int64_t end) const {
    const auto x_of = [&](std::int64_t position) {
        return std::clamp<double>(axis_.x_of(static_cast<double>(position)), -10, width() + 10);
    };
    QRectF box = lane_of(stream).adjusted(0, 9, 0, -3);
    box.setLeft(x_of(begin));
    box.setRight(std::max(x_of(end) - 1, box.left() + 1));
    return box;
}

QRectF ProgramTimeline::box_of(const ProgramActivity::Graph& graph, std::int64_t replay) const {
    const ProgramActivity::Launch& launch = graph.replays.at(replay - 1);
    return box_of(launch.stream, launch.position, launch.position + graph.ops);
}

QRectF ProgramTimeline::lane(int number) const {
    return {lane_names_width, fontMetrics().height() + 6 + number * lane_height(), width() - lane_names_width,
            lane_height()};
}

QRectF ProgramTimeline::lane_of(StreamId stream) const {
    return lane(static_cast<int>(std::ranges::lower_bound(streams_, stream) - streams_.begin()));
}

QPoint ProgramTimeline::point_of(std::int64_t replay) {
    lay_out();
    return box_of(*activity_.graph_of(capture_), replay).center().toPoint();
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
                const std::int64_t position =
                    has_replay         ? graph->replays[finding.replay - 1].position + graph->ops / 2
                    : graph != nullptr ? graph->capture.end
                    : finding.diagram && !finding.diagram->accesses.empty()
                        ? process_->position_of_event(finding.diagram->accesses.back().time)
                        : process_->end;
                marks.push_back({capture, index, 0, static_cast<double>(position)});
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
            QRectF(8, box.top(), lane_names_width - 10, box.height()), Qt::AlignVCenter,
            number < std::ssize(streams_) ? qt(lane_name(*process_, streams_[number])) : "findings");
    }
    const QRectF heading(lane_names_width, 2, width() - lane_names_width - lanes_right_margin,
                         fontMetrics().height());
    const QString legend =
        process_->has_gap
            ? "The log lacks some of the program's events"
            : "In order of launch: eager ops in grey, captures outlined, replays filled, ▼ kept";
    painter.drawText(heading, Qt::AlignLeft,
                     elided(fontMetrics(), legend, Qt::ElideRight, static_cast<int>(heading.width()) - 140));
    painter.drawText(heading, Qt::AlignRight, qt(count_text(std::llround(axis_.span()), "op")));
    painter.setClipRect(QRectF(lane_names_width, 0, width(), height()));
    for (const auto& [stream, spans] : process_->eager_ops) {
        for (double painted = -20; const auto& [begin, end] : spans) {
            if (const QRectF box = box_of(stream, begin, end); box.right() >= painted + 1) {
                painter.fillRect(box.adjusted(0, box.height() / 2, 0, 0), colors().faint);
                painted = box.right();
            }
        }
    }
}

void ProgramTimeline::paint_graph(QPainter& painter, const ProgramActivity::Graph& graph, int capture) const {
    const QColor color = stream_color(std::max(capture, 0));
    const bool is_chosen = capture == capture_;
    const QString name = capture == no_id ? "" : qt_path(run_.report().captures[capture].file.stem());
    const auto add_label = [&](const QRectF& box, const QString& text) {
        if (fontMetrics().horizontalAdvance(text) + 4 < box.width()) {
            painter.setPen(colors().ink);
            painter.drawText(box, Qt::AlignCenter, text);
        }
    };
    const QRectF captured = box_of(graph.stream, graph.capture.begin, graph.capture.end);
    painter.setPen(QPen(color, is_chosen ? 2 : 1));
    painter.setBrush(Qt::NoBrush);
    painter.drawRect(captured);
    add_label(captured, name);
    std::map<StreamId, double> painted;
    for (std::int64_t replay = 1; replay <= std::ssize(graph.replays); ++replay) {
        const QRectF box = box_of(graph, replay);
        if (double& right = painted[graph.replays[replay - 1].stream]; box.right() >= right + 1) {
            right = box.right();
            painter.fillRect(box, tint(color, is_chosen ? 0.65 : 0.35));
            add_label(box, box.width() > 12 ? QString::number(replay) : QString());
        }
    }
    for (const KeptReplay& kept :
         capture == no_id ? std::vector<KeptReplay>() : run_.report().captures[capture].kept_replays) {
        if (kept.number > 0 && kept.number <= std::ssize(graph.replays)) {
            const QRectF box = box_of(graph, kept.number);
            paint_kept_mark(painter, {box.center().x(), box.top() + 1}, kept);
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
        const double x = std::clamp<double>(axis_.x_of(mark.position), -20, width() + 20);
        severity_icon(finding_of(mark).severity).paint(&painter, QRectF(x - 8, middle - 8, 16, 16).toRect());
    }
}

std::optional<ProgramTimeline::Mark> ProgramTimeline::mark_at(QPointF point) {
    if (process_ == nullptr || point.x() < lane_names_width) {
        return std::nullopt;
    }
    lay_out();
    std::optional<Mark> best;
    double nearest = mark_reach;
    const auto consider = [&](const Mark& mark, const QRectF& box, bool is_preferred) {
        const double distance = std::max({box.left() - point.x(), point.x() - box.right(), 0.0});
        // Where replays are dense, the one that can be opened is the one that is meant.
        const double rank = distance - (is_preferred && box.width() < mark_reach ? mark_reach : 0);
        if (std::abs(box.center().y() - point.y()) < lane_height() * 0.6 && distance < mark_reach &&
            rank < nearest) {
            nearest = rank;
            best = mark;
        }
    };
    for (const Mark& mark : finding_marks()) {
        consider(
            mark,
            {axis_.x_of(mark.position) - 4, lane(static_cast<int>(streams_.size())).top(), 8, lane_height()},
            false);
    }
    for (const auto& [id, graph] : process_->graphs) {
        if (const int capture = activity_.capture_of(graph); capture != no_id) {
            consider({capture}, box_of(graph.stream, graph.capture.begin, graph.capture.end), false);
            for (std::int64_t replay = 1; replay <= std::ssize(graph.replays); ++replay) {
                consider({capture, no_id, replay}, box_of(graph, replay),
                         kept_replay_of(run_.report().captures[capture], replay) != nullptr);
            }
        }
    }
    return best;
}

std::string ProgramTimeline::tooltip_of(const Mark& mark) const {
    if (mark.finding != no_id) {
        return finding_of(mark).rule + ": " + finding_of(mark).message;
    }
    const ReportedCapture& capture = run_.report().captures[mark.capture];
    if (mark.replay == 0) {
        return fmt::format("The capture of {}, {}", capture.file.filename().string(), capture.target);
    }
    const std::int64_t time_ns = activity_.graph_of(mark.capture)->replays.at(mark.replay - 1).time_ns;
    return fmt::format("{} Launched at {}.", replay_title(capture, mark.replay),
                       duration_text(static_cast<double>(time_ns)));
}

bool ProgramTimeline::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip) {
        return QWidget::event(event);
    }
    const auto* help = static_cast<QHelpEvent*>(event);
    const std::optional<Mark> mark = mark_at(help->pos());
    QToolTip::showText(help->globalPos(), mark ? tooltip(qt(tooltip_of(*mark))) : QString(), this);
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
    axis_.follow(*event, fewest_ops);
    update();
}

}  // namespace graphstep
