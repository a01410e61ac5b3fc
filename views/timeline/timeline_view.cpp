#include "views/timeline/timeline_view.h"

#include <QApplication>
#include <QMenu>
#include <QMouseEvent>
#include <QScrollBar>
#include <QToolTip>

#include "core/base/text.h"
#include "views/keys/view_keys.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"
#include "views/timeline/lane_commands.h"
#include "views/timeline/legend.h"
#include "views/timeline/pick_steps.h"
#include "views/timeline/slice_table.h"

namespace graphstep {

TimelineView::TimelineView(TimelineState& state) : state_(state) {
    setObjectName("timeline");
    setFrameShape(QFrame::NoFrame);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    viewport()->setAttribute(Qt::WA_OpaquePaintEvent);
    verticalScrollBar()->setSingleStep(20);
    setViewportMargins(0, 0, 0, legend_height());
    legend_ = new QWidget(this);
    legend_->setObjectName("timeline_legend");
    legend_->installEventFilter(this);
    add_keys();
    on_theme_change(this, [this] { canvas_.reset(); });
    connect(&state, &TimelineState::files_changed, this, [this] {
        last_pick_.reset();
        keeps_streams_in_view_ = true;
        update_scroll_range();
    });
    connect(verticalScrollBar(), &QScrollBar::actionTriggered, this,
            [this] { keeps_streams_in_view_ = false; });
    connect(&state, &TimelineState::selection_changed, this,
            [this] { last_pick_ = state_.pick() ? state_.pick() : last_pick_; });
    connect(&state, &TimelineState::arranged, this, [this] {
        canvas_.reset();
        update_scroll_range();
    });
    connect(&state, &TimelineState::selection_changed, this, &TimelineView::scroll_to_pick);
    for (const auto signal : {&TimelineState::arranged, &TimelineState::view_changed,
                              &TimelineState::selection_changed, &TimelineState::matches_changed}) {
        connect(&state, signal, viewport(), qOverload<>(&QWidget::update));
    }
}

TimelineCanvas& TimelineView::canvas() {
    if (!canvas_ || canvas_->layout().look().hairline != hairline(devicePixelRatio())) {
        canvas_.emplace(state_, font(), devicePixelRatio());
    }
    canvas_->size = viewport()->size();
    canvas_->scroll = verticalScrollBar()->value();
    return *canvas_;
}

void TimelineView::zoom(double factor, double x) {
    const TimeScale scale = canvas().scale();
    const double pivot = scale.ns_at(std::max(x, scale.left));
    state_.show(pivot + (scale.start_ns - pivot) * factor, pivot + (scale.end_ns - pivot) * factor);
}

void TimelineView::pan(double pixels) {
    const double shift = pixels * canvas().scale().ns_per_x();
    state_.show(state_.start_ns() - shift, state_.end_ns() - shift);
}

double TimelineView::pointer_x() {
    const TimeScale scale = canvas().scale();
    return viewport()->underMouse() ? viewport()->mapFromGlobal(QCursor::pos()).x()
                                    : (scale.left + scale.right) / 2;
}

std::int64_t TimelineView::time_at(double x) {
    return std::llround(std::clamp(canvas().scale().ns_at(x), state_.start_ns(), state_.end_ns()));
}

void TimelineView::update_scroll_range() {
    const int whole = static_cast<int>(canvas().header_height() + canvas().layout().height());
    verticalScrollBar()->setRange(0, std::max(whole - viewport()->height(), 0));
    verticalScrollBar()->setPageStep(viewport()->height());
    // A capture's stream lanes come last, where a low panel would hide them.
    const Arrangement& shown = state_.arrangement();
    if (keeps_streams_in_view_ && !state_.pick() && shown.files.size() == 1) {
        double heading = 0;
        double wanted = 0;
        for (const BandLayout::Place& place :
             canvas().layout().places_between(0, canvas().layout().height())) {
            heading = place.band->is_heading() ? place.top : heading;
            wanted =
                !place.band->is_heading() &&
                        has_stream_color(*shown.files.front(), shown.files.front()->lanes[place.band->lane])
                    ? heading
                    : wanted;
        }
        verticalScrollBar()->setValue(static_cast<int>(wanted));
    }
}

void TimelineView::scroll_to_pick() {
    const std::optional<Pick>& pick = state_.pick();
    const std::optional<QRectF> rect = pick ? canvas().rect_of(*pick) : std::nullopt;
    if (rect && *canvas().layout().top_of(pick->file, pick->slice.row) >= canvas().pinned_height()) {
        const double by = std::min(rect->top() - canvas().fixed_height(),
                                   std::max(rect->bottom() + 2 - viewport()->height(), 0.0));
        verticalScrollBar()->setValue(verticalScrollBar()->value() + static_cast<int>(by));
    }
}

QString TimelineView::tooltip_at(QPointF point) {
    if (const std::optional<Pick> pick = canvas().pick_at(point)) {
        return tooltip(qt(slice_summary(state_.arrangement(), *pick)));
    }
    const Band* band = canvas().band_at(point);
    if (band != nullptr && band->is_heading()) {
        const Timeline& timeline = state_.arrangement().timeline_of(*band);
        const Section& section = timeline.sections[band->section];
        return tooltip(qt(
            fmt::format("{}: {}\n{}{}", band->name, section.method, timeline.caption,
                        section.critical_path.empty() ? "" : "\nCritical path: " + section.critical_path)));
    }
    return band != nullptr && point.x() < canvas().scale().left
               ? tooltip(qt(band->name + "\nDrag to reorder; right-click to pin, hide or rename."))
               : QString();
}

bool TimelineView::event(QEvent* event) {
    if (event->type() == QEvent::FontChange) {
        canvas_.reset();
    }
    return QAbstractScrollArea::event(event);
}

bool TimelineView::viewportEvent(QEvent* event) {
    if (event->type() != QEvent::ToolTip) {
        return QAbstractScrollArea::viewportEvent(event);
    }
    const auto* help = static_cast<QHelpEvent*>(event);
    QToolTip::showText(help->globalPos(), tooltip_at(help->pos()), this);
    return true;
}

void TimelineView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(viewport());
    canvas().paint(painter);
    painter.end();
    legend_->update();
    if (canvas().layout().height() == 0) {
        paint_hint(viewport(), state_.arrangement().bands.empty()
                                   ? "Nothing here has a time. A capture has times once its ops have run."
                                   : "All lanes are hidden. The Lanes menu brings them back.");
    }
}

int TimelineView::legend_height() const {
    return fontMetrics().height() * 5 / 4;
}

// It names what the lanes above it have just drawn.
bool TimelineView::eventFilter(QObject* watched, QEvent* event) {
    if (watched != legend_ || event->type() != QEvent::Paint) {
        return QAbstractScrollArea::eventFilter(watched, event);
    }
    QPainter painter(legend_);
    painter.fillRect(legend_->rect(), colors().chrome);
    painter.translate(6, 0);
    Legend(canvas().last_tally(), canvas().layout().look(), legend_->width() - 12).paint(painter);
    return true;
}

void TimelineView::resizeEvent(QResizeEvent* /*event*/) {
    legend_->setGeometry(0, viewport()->geometry().bottom() + 1, viewport()->width(), legend_height());
    update_scroll_range();
}

void TimelineView::mousePressEvent(QMouseEvent* event) {
    pressed_at_ = last_mouse_ = event->position();
    pressed_ns_ = time_at(pressed_at_.x());
    const Band* band = canvas().band_at(pressed_at_);
    dragged_lane_ =
        band != nullptr && !band->is_heading() && pressed_at_.x() < canvas().scale().left ? band->key : "";
    const bool is_left = event->button() == Qt::LeftButton;
    drag_ = event->button() == Qt::MiddleButton || (is_left && event->modifiers().testFlag(Qt::ShiftModifier))
                ? Drag::pan
            : is_left ? Drag::undecided
                      : Drag::none;
}

void TimelineView::mouseMoveEvent(QMouseEvent* event) {
    const QPointF at = event->position();
    const QPointF moved = at - std::exchange(last_mouse_, at);
    if (drag_ == Drag::undecided &&
        (at - pressed_at_).manhattanLength() > QApplication::startDragDistance() / 2.0) {
        drag_ = dragged_lane_.empty() ? Drag::range : Drag::lane;
    }
    if (drag_ == Drag::pan) {
        pan(moved.x());
        verticalScrollBar()->setValue(verticalScrollBar()->value() - static_cast<int>(moved.y()));
    } else if (const std::int64_t ns = time_at(at.x()); drag_ == Drag::range && ns != pressed_ns_) {
        state_.select_range({std::min(ns, pressed_ns_), std::abs(ns - pressed_ns_)});
    } else if (drag_ == Drag::lane) {
        const Band* band = canvas().band_at(at);
        canvas().drop_target = band == nullptr ? "" : band->key;
        viewport()->update();
    }
}

void TimelineView::mouseReleaseEvent(QMouseEvent* event) {
    if (const Drag drag = std::exchange(drag_, Drag::none); drag == Drag::undecided) {
        click(event->position());
    } else if (drag == Drag::lane) {
        state_.change([&](TimelineChoices& choices) {
            move_lane(state_.arrangement(), dragged_lane_, canvas().drop_target, choices);
        });
    }
}

void TimelineView::click(QPointF point) {
    constexpr double fold_button_width = 20;
    const Band* band = canvas().band_at(point);
    if (const int marker = canvas().marker_at(point); marker != no_id) {
        const Interval time = state_.arrangement().choices.markers[marker].time;
        time.duration_ns > 0 ? state_.select_range(time) : state_.select({});
    } else if (band != nullptr && band->can_fold && point.x() < fold_button_width) {
        state_.change([band](TimelineChoices& choices) { choices.lanes[band->key].folded = !band->folded; });
    } else if (point.x() >= canvas().scale().left) {
        state_.select(canvas().pick_at(point));
    }
}

void TimelineView::mouseDoubleClickEvent(QMouseEvent* event) {
    const QPointF at = event->position();
    const Band* band = canvas().band_at(at);
    if (const int marker = canvas().marker_at(at); marker != no_id) {
        ask_for_marker_label(state_, marker, this);
    } else if (const std::optional<Pick> pick = canvas().pick_at(at)) {
        state_.show_around(time_of(state_.arrangement(), *pick));
    } else if (band != nullptr && band->can_fold && at.x() < 20) {
        click(at);
    } else if (band != nullptr && (band->is_heading() || at.x() < canvas().scale().left)) {
        ask_for_lane_name(state_, *band, this);
    }
}

void TimelineView::contextMenuEvent(QContextMenuEvent* event) {
    const bool by_key = event->reason() == QContextMenuEvent::Keyboard;
    const std::optional<Pick> pick = by_key ? state_.pick() : canvas().pick_at(event->pos());
    const std::optional<QRectF> picked = by_key && pick ? canvas().rect_of(*pick) : std::nullopt;
    const QPointF at = picked ? picked->center() : event->pos();
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    if (const int marker = by_key ? no_id : canvas().marker_at(at); marker != no_id) {
        add_marker_commands(*menu, state_, marker);
    }
    if (pick) {
        add_slice_commands(*menu, state_, *pick);
    }
    const Band* band = !by_key ? canvas().band_at(at) : pick ? band_of(state_.arrangement(), *pick) : nullptr;
    if (band != nullptr) {
        add_lane_commands(*menu, state_, *band);
    }
    if (by_key) {
        add_headings_and_markers(*menu, state_, band);
    }
    connect(&state_, &TimelineState::files_changed, menu, &QMenu::close);
    menu->isEmpty() ? menu->deleteLater() : menu->popup(viewport()->mapToGlobal(at.toPoint()));
}

void TimelineView::wheelEvent(QWheelEvent* event) {
    const QPoint turn = event->angleDelta();
    if (event->modifiers().testFlag(Qt::ControlModifier)) {
        zoom(std::pow(0.998, turn.y()), event->position().x());
    } else if (std::abs(turn.x()) > std::abs(turn.y()) || event->modifiers().testFlag(Qt::ShiftModifier)) {
        pan(turn.x() + turn.y());
    } else {
        QAbstractScrollArea::wheelEvent(event);
    }
}

void TimelineView::add_keys() {
    auto* keys = new ViewKeys(this, "Timeline");
    keys->add({Qt::Key_W}, "Zoom in", [this] { zoom(0.75, pointer_x()); });
    keys->add({Qt::Key_S}, "Zoom out", [this] { zoom(1 / 0.75, pointer_x()); });
    keys->add({Qt::Key_A}, "Pan left", [this] { pan(80); });
    keys->add({Qt::Key_D}, "Pan right", [this] { pan(-80); });
    keys->add({Qt::Key_F}, "Fit the selection", [this] {
        state_.selected_time() ? state_.show_around(*state_.selected_time()) : state_.show_all();
    });
    keys->add({Qt::Key_Space}, "Fit everything", [this] { state_.show_all(); });
    for (const int direction : {-1, 1}) {
        const bool back = direction < 0;
        keys->add({back ? Qt::Key_Comma : Qt::Key_Period},
                  back ? "Select the slice before" : "Select the slice after", [this, direction] {
                      state_.pick() ? state_.step_along_row(direction) : step_across_lines(1);
                  });
        keys->add({Qt::SHIFT | (back ? Qt::Key_Up : Qt::Key_Down)},
                  back ? "Select the slice above" : "Select the slice below",
                  [this, direction] { step_across_lines(direction); });
        keys->add({Qt::SHIFT | (back ? Qt::Key_Left : Qt::Key_Right)},
                  back ? "Extend the range by the slice before" : "Extend the range by the slice after",
                  [this, direction] { extend_range(direction); });
        keys->add({back ? Qt::Key_BracketLeft : Qt::Key_BracketRight},
                  back ? "Follow an arrow back, in a trace" : "Follow an arrow on, in a trace",
                  [this, direction] { state_.follow_arrow(direction); });
    }
    keys->add({Qt::Key_R}, "Select the slice's range", [this] {
        if (const std::optional<Interval> selected = state_.selected_time();
            selected && selected->duration_ns > 0) {
            state_.select_range(*selected);
        }
    });
    const auto mark = [this](bool labelled) {
        toggle_marker(state_, state_.selected_time().value_or(Interval{time_at(pointer_x()), 0}), labelled,
                      this);
    };
    keys->add({Qt::Key_M}, "Add or remove a marker", std::bind_front(mark, false));
    keys->add({Qt::SHIFT | Qt::Key_M}, "Add a marker with a label", std::bind_front(mark, true));
    // Esc otherwise interrupts the engine.
    keys->add(
        {Qt::Key_Escape}, "Select nothing", [this] { state_.select({}); },
        [this] { return state_.range().has_value(); });
}

void TimelineView::step_across_lines(int direction) {
    const Interval time = state_.selected_time().value_or(Interval{time_at(pointer_x()), 0});
    // Of a slice that is wider than the view, the part in sight counts.
    const double middle = (std::max(static_cast<double>(time.start_ns), state_.start_ns()) +
                           std::min(static_cast<double>(time.end_ns()), state_.end_ns())) /
                          2;
    if (const std::optional<Pick> pick =
            pick_on_next_line(canvas().layout(), state_.pick(), std::llround(middle), direction)) {
        state_.go_to(*pick);
    }
}

void TimelineView::extend_range(int direction) {
    if (const std::optional<Interval> time = state_.selected_time(); time && last_pick_) {
        state_.select_range(range_with_next_slice(state_.arrangement(), last_pick_->file,
                                                  last_pick_->slice.row, *time, direction));
    }
}

}  // namespace graphstep
