#include "views/timeline/timeline_view.h"

#include <QApplication>
#include <QMouseEvent>
#include <QScopedValueRollback>
#include <QScrollBar>
#include <QToolTip>

#include "core/base/text.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr double shortest_span_ns = 500;

}  // namespace

TimelineView::TimelineView(Session& session) : session_(session) {
    setObjectName("timeline");
    setFrameShape(QFrame::NoFrame);
    verticalScrollBar()->setSingleStep(20);
    connect(&session, &Session::document_changed, this, [this] {
        update_scroll_range();
        show_all();
    });
    connect(&session, &Session::tasks_changed, this, [this] {
        update_scroll_range();
        viewport()->update();
    });
    connect(&session, &Session::selection_changed, this, &TimelineView::follow_selection);
}

TimelinePainter TimelineView::lanes() const {
    return {session_.tasks()->timeline, font(), static_cast<double>(viewport()->width()), start_ns_, end_ns_};
}

void TimelineView::show_range(double start_ns, double end_ns) {
    const double whole =
        std::max(session_.document() ? static_cast<double>(session_.tasks()->timeline.duration_ns) : 0,
                 shortest_span_ns);
    const double span = std::clamp(end_ns - start_ns, shortest_span_ns, whole);
    start_ns_ = std::clamp(start_ns, 0.0, whole - span);
    end_ns_ = start_ns_ + span;
    viewport()->update();
}

void TimelineView::show_all() {
    show_range(0, std::numeric_limits<double>::max());
}

void TimelineView::zoom(double factor, double x) {
    const double pivot = lanes().ns_at(x);
    factor = std::max(factor, shortest_span_ns / (end_ns_ - start_ns_));
    show_range(pivot + (start_ns_ - pivot) * factor, pivot + (end_ns_ - pivot) * factor);
}

void TimelineView::pan(double pixels) {
    const double shift = lanes().ns_at(0) - lanes().ns_at(pixels);
    show_range(start_ns_ + shift, end_ns_ + shift);
}

Interval TimelineView::selected_time() const {
    const Document& document = *session_.document();
    const KernelId kernel = document.outline[session_.node()].kernel;
    for (const GpuEvent& event : document.capture.gpu.events) {
        if (kernel != no_id && event.node == kernel && event.execution == Execution::one_stream) {
            return event.time;
        }
    }
    // In the upper lane that has a slice for each op.
    const auto time_of = [&](OpId op) {
        return session_.tasks()->analysis.from_replay ? document.capture.replay_timing.ops[op]
                                                      : document.run().ops[op].time;
    };
    const std::int64_t start = time_of(document.outline[session_.node()].first_op).start_ns;
    return {start, time_of(session_.op()).end_ns() - start};
}

void TimelineView::follow_selection() {
    const Interval time = selected_time();
    if (!selecting_ &&
        (static_cast<double>(time.end_ns()) < start_ns_ || static_cast<double>(time.start_ns) > end_ns_)) {
        const double start = static_cast<double>(time.start_ns) - (end_ns_ - start_ns_) / 4;
        show_range(start, start + end_ns_ - start_ns_);
    }
    viewport()->update();
}

void TimelineView::update_scroll_range() {
    verticalScrollBar()->setRange(
        0, session_.document() ? static_cast<int>(lanes().height()) - viewport()->height() : 0);
    verticalScrollBar()->setPageStep(viewport()->height());
}

const Slice* TimelineView::slice_under(QPointF point) const {
    return session_.document() ? lanes().slice_at(point + QPointF(0, verticalScrollBar()->value())) : nullptr;
}

bool TimelineView::viewportEvent(QEvent* event) {
    if (event->type() != QEvent::ToolTip) {
        return QAbstractScrollArea::viewportEvent(event);
    }
    const auto* help = static_cast<QHelpEvent*>(event);
    const Slice* slice = slice_under(help->pos());
    QToolTip::showText(
        help->globalPos(),
        slice == nullptr ? QString()
                         : tooltip(qt(fmt::format("{}  {}\n{}, from {}", slice->name, slice->detail,
                                                  duration_text(static_cast<double>(slice->time.duration_ns)),
                                                  duration_text(static_cast<double>(slice->time.start_ns))))),
        this);
    return true;
}

void TimelineView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(viewport());
    painter.fillRect(viewport()->rect(), colors::paper);
    if (session_.document()) {
        painter.translate(0, -verticalScrollBar()->value());
        lanes().paint(
            painter,
            session_.node() == no_id
                ? OpRange()
                : OpRange{session_.document()->outline[session_.node()].first_op, session_.op() + 1},
            session_.node() == no_id ? no_id : session_.document()->outline[session_.node()].kernel);
    }
}

void TimelineView::resizeEvent(QResizeEvent* /*event*/) {
    update_scroll_range();
}

void TimelineView::mousePressEvent(QMouseEvent* event) {
    last_mouse_ = event->position();
    dragged_ = 0;
}

void TimelineView::mouseMoveEvent(QMouseEvent* event) {
    const QPointF moved = event->position() - std::exchange(last_mouse_, event->position());
    dragged_ += moved.manhattanLength();
    if (session_.document() && dragged_ > QApplication::startDragDistance()) {
        pan(moved.x());
    }
}

void TimelineView::mouseReleaseEvent(QMouseEvent* event) {
    const Slice* slice = slice_under(event->position());
    if (slice == nullptr || slice->first_op == no_id || event->button() != Qt::LeftButton ||
        dragged_ > QApplication::startDragDistance()) {
        return;
    }
    const Outline& outline = session_.document()->outline;
    NodeId node =
        slice->node != no_id ? outline.node_of_kernel[slice->node] : outline.node_of_op[slice->first_op];
    while (slice->kind == SliceKind::module && node != Outline::root &&
           (outline[node].kind == OutlineNode::Kind::op || outline[node].end_op < slice->end_op ||
            outline[node].title != slice->name)) {
        node = outline[node].parent;
    }
    const QScopedValueRollback selecting(selecting_, true);
    session_.select_node(node);
}

void TimelineView::wheelEvent(QWheelEvent* event) {
    if (session_.document() && event->modifiers().testFlag(Qt::ControlModifier)) {
        zoom(std::pow(0.998, event->angleDelta().y()), event->position().x());
    } else if (session_.document() &&
               (event->angleDelta().x() != 0 || event->modifiers().testFlag(Qt::ShiftModifier))) {
        pan(event->angleDelta().x() + event->angleDelta().y());
    } else {
        QAbstractScrollArea::wheelEvent(event);
    }
}

void TimelineView::keyPressEvent(QKeyEvent* event) {
    if (session_.node() == no_id) {
        return;
    }
    const double pointer =
        viewport()->underMouse() ? viewport()->mapFromGlobal(QCursor::pos()).x() : viewport()->width() / 2.0;
    const Interval time = selected_time();
    const double room = static_cast<double>(time.duration_ns) / 4;
    switch (event->key()) {
        case Qt::Key_W:
        case Qt::Key_S:
            return zoom(event->key() == Qt::Key_W ? 0.75 : 1 / 0.75, pointer);
        case Qt::Key_A:
        case Qt::Key_D:
            return pan(event->key() == Qt::Key_A ? 80 : -80);
        case Qt::Key_F:
            return show_range(static_cast<double>(time.start_ns) - room,
                              static_cast<double>(time.end_ns()) + room);
        case Qt::Key_Space:
            return show_all();
        default:
            return QAbstractScrollArea::keyPressEvent(event);
    }
}

}  // namespace graphstep
