#include "views/graph/graph_view.h"

#include <QApplication>
#include <QMouseEvent>
#include <QScopedValueRollback>
#include <QToolTip>

#include "views/graph/box_tooltip.h"
#include "views/graph/graph_painter.h"
#include "views/keys/view_keys.h"
#include "views/session/background.h"
#include "views/theme/elided.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr double border_gap = 16;
constexpr double smallest_scale = 0.005;
constexpr double largest_scale = 3;
constexpr double smallest_opening_scale = 0.8;
constexpr int opening_boxes = 45;
constexpr double opening_share = 0.3;

}  // namespace

GraphView::GraphView(Session& session) : session_(session) {
    setObjectName("graph");
    setFocusPolicy(Qt::StrongFocus);
    setMinimumSize(200, 60);
    add_keys();
    on_theme_change(this, [this] { redraw(); });
    connect(&session, &Session::document_changed, this, &GraphView::reset);
    connect(&session, &Session::selection_changed, this, [this] {
        if (!selecting_) {
            const GraphOutline& graph = session_.document()->graph;
            const NodeId nearest = graph.graph_node[session_.node()];
            show_box(nearest, nearest != no_id && graph.tree_node[nearest] == session_.node());
        }
    });
    connect(&session, &Session::comparison_changed, this, &GraphView::redraw);
    connect(&session, &Session::tasks_changed, this, [this] {
        anchor_ = marked_box();
        request_layout();
    });
}

void GraphView::reset() {
    layout_ = {};
    style_.errors.clear();
    style_.matches.clear();
    opened_for_selection_.clear();
    anchor_ = selected_ = no_id;
    problem_.clear();
    if (session_.document()) {
        opened_by_user_ = groups_worth_opening(session_.document()->graph.outline, opening_boxes,
                                               session_.document()->dump ? 0 : opening_share);
        request_layout();
    }
    redraw();
}

void GraphView::redraw() {
    scene_.reset();
    minimap_.forget();
    update();
}

const GraphScene& GraphView::scene() const {
    if (!scene_) {
        scene_.emplace(session_.document(), session_.tasks(), layout_, style_,
                       has_own_box_ ? marked_box() : no_id, session_.comparison());
    }
    return *scene_;
}

void GraphView::set_style(GraphStyle style) {
    style_ = std::move(style);
    redraw();
}

NodeId GraphView::marked_box() const {
    NodeId box = selected_;
    while (box > Outline::root && layout_.inside(session_.document()->graph.outline[box].parent) == nullptr) {
        box = session_.document()->graph.outline[box].parent;
    }
    return box == Outline::root ? no_id : box;
}

NodeId GraphView::marked_node() const {
    return marked_box() == no_id || !has_own_box_ ? no_id
                                                  : session_.document()->graph.tree_node[marked_box()];
}

void GraphView::select_box(NodeId box) {
    const Document& document = *session_.document();
    const NodeId same = document.graph.tree_node[box];
    // The op tree has no folds, so their last op stands for them there.
    const QScopedValueRollback selecting(selecting_, true);
    session_.select_node(same != no_id ? same
                                       : document.outline.node_of_op[document.graph.outline[box].end_op - 1]);
    show_box(box, true);
}

void GraphView::show_box(NodeId box, bool is_own) {
    const Outline& outline = session_.document()->graph.outline;
    selected_ = box;
    has_own_box_ = is_own;
    // A module with a single task stands for it well enough.
    std::set<NodeId> needed;
    for (NodeId node = box == no_id ? no_id : outline[box].parent; node > Outline::root;
         node = outline[node].parent) {
        if (outline[node].tasks > 1 || outline[box].kernel != no_id) {
            needed.insert(node);
        }
    }
    should_reveal_ = true;
    const bool on_screen =
        std::ranges::all_of(needed, [&](NodeId node) { return layout_.inside(node) != nullptr; });
    if (on_screen && !laying_out_) {
        reveal_selection();
    } else {
        anchor_ = marked_box();
        opened_for_selection_ = std::move(needed);
        request_layout();
    }
    redraw();
}

void GraphView::toggle(NodeId box) {
    if (box <= Outline::root || session_.document()->graph.outline[box].children.empty()) {
        return;
    }
    opened_by_user_.merge(opened_for_selection_);
    opened_for_selection_.clear();
    if (opened_by_user_.erase(box) == 0) {
        opened_by_user_.insert(box);
    }
    anchor_ = box;
    request_layout();
}

void GraphView::open_down_to(int depth) {
    opened_by_user_ = groups_down_to(session_.document()->graph.outline, depth);
    opened_for_selection_.clear();
    anchor_ = marked_box();
    should_reveal_ = true;
    request_layout();
}

void GraphView::request_layout() {
    layout_is_stale_ = laying_out_;
    if (std::exchange(laying_out_, true)) {
        return;
    }
    std::set<NodeId> expanded = opened_by_user_;
    expanded.insert(opened_for_selection_.begin(), opened_for_selection_.end());
    const auto finish = [this, document = session_.document()](const GraphLayout* layout,
                                                               const QString& problem) {
        laying_out_ = false;
        if (document == session_.document()) {
            problem_ = problem;
            if (layout != nullptr) {
                take_layout(*layout);
            }
        }
        if (layout_is_stale_ && session_.document()) {
            request_layout();
        }
        redraw();
    };
    in_background(
        this,
        [document = session_.document(), tasks = session_.tasks(), expanded, font = font()] {
            return GraphLayout(*document, *tasks, expanded, font);
        },
        [finish](const GraphLayout& layout) { finish(&layout, {}); },
        [finish](const QString& error) { finish(nullptr, error); });
}

void GraphView::take_layout(const GraphLayout& layout) {
    const bool is_first = layout_.inside(Outline::root) == nullptr;
    const std::optional<QRectF> before = rect_on_screen(anchor_);
    layout_ = layout;
    if (is_first) {
        fit();
        zoom(std::max(smallest_opening_scale / scale_, 1.0), QPointF(canvas().width() / 2.0, border_gap));
        offset_.setY(0);
    } else if (const std::optional<QRectF> after = rect_on_screen(anchor_); before && after) {
        pan(QPointF(before->center().x() - after->center().x(), before->top() - after->top()));
    }
    if (should_reveal_) {
        reveal_selection();
        should_reveal_ = layout_is_stale_;
    }
}

std::optional<QRectF> GraphView::rect_on_screen(NodeId box) const {
    const std::optional<QRectF> rect = box == no_id || !session_.document()
                                           ? std::nullopt
                                           : layout_.rect_of(session_.document()->graph.outline, box);
    return rect ? std::optional(to_screen().mapRect(*rect)) : std::nullopt;
}

std::optional<QRectF> GraphView::box_on_screen(NodeId node) const {
    return rect_on_screen(session_.document()->graph.graph_node[node]);
}

void GraphView::reveal_selection() {
    should_reveal_ = false;
    const std::optional<QRectF> box = rect_on_screen(marked_box());
    const QRectF view = canvas();
    if (!box || view.contains(*box) || (box->height() > view.height() / 2 && view.intersects(*box))) {
        return;
    }
    const bool fits_across = box->left() >= view.width() / 8 && box->right() <= view.width() * 7 / 8;
    pan({fits_across ? 0 : view.center().x() - box->center().x(),
         std::max(view.center().y() - box->height() / 2, border_gap) - box->top()});
}

void GraphView::fit() {
    if (const GroupLayout* root = layout_.inside(Outline::root); root != nullptr && !root->size.isEmpty()) {
        scale_ = std::clamp(std::min((canvas().width() - border_gap) / root->size.width(),
                                     (height() - border_gap) / root->size.height()),
                            smallest_scale, 1.0);
        offset_ = QRectF(canvas()).center() - scale_ * QRectF({}, root->size).center();
        update();
    }
}

void GraphView::zoom(double factor, QPointF around) {
    factor = std::clamp(scale_ * factor, smallest_scale, largest_scale) / scale_;
    scale_ *= factor;
    pan((offset_ - around) * factor + around - offset_);
}

// Some of the graph always stays in sight.
void GraphView::pan(QPointF by) {
    constexpr double kept = 60;
    offset_ += by;
    if (const GroupLayout* root = layout_.inside(Outline::root)) {
        offset_ = {
            std::min(std::max(offset_.x(), kept - scale_ * root->size.width()), canvas().width() - kept),
            std::min(std::max(offset_.y(), kept - scale_ * root->size.height()), height() - kept)};
    }
    update();
}

bool GraphView::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip) {
        return QWidget::event(event);
    }
    const auto* help = static_cast<QHelpEvent*>(event);
    const NodeId node = node_under(help->pos());
    QToolTip::showText(help->globalPos(), node == Outline::root ? QString() : box_tooltip(scene(), node),
                       this);
    return true;
}

void GraphView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), colors().canvas);
    if (!session_.document()) {
        return;
    }
    const GroupLayout* root = layout_.inside(Outline::root);
    painter.setPen(colors().muted);
    if (root == nullptr || root->boxes.empty()) {
        painter.drawText(rect(), Qt::AlignCenter,
                         !problem_.isEmpty() ? problem_
                         : root == nullptr   ? "Laying out…"
                                             : "No op of this run launches work.");
        return;
    }
    painter.setClipRect(canvas());
    painter.setTransform(to_screen());
    paint_graph(painter, scene(), to_screen().inverted().mapRect(QRectF(canvas())), scale_);
    painter.resetTransform();
    if (!has_own_box_ && session_.node() != no_id) {
        const OutlineNode& node = session_.document()->outline[session_.node()];
        const QString note = qt(node.title) + (node.tasks == 0 ? " launches no work, so it has no box."
                                                               : " has no box of its own.");
        const QRect strip(0, 0, std::min(fontMetrics().horizontalAdvance(note) + 16, canvas().width()),
                          fontMetrics().height() + 8);
        painter.fillRect(strip, colors().selection);
        painter.setFont(font());
        painter.setPen(colors().ink);
        painter.drawText(strip, Qt::AlignCenter,
                         elided(fontMetrics(), note, Qt::ElideLeft, strip.width() - 8));
    }
    painter.setClipping(false);
    minimap_.paint(painter, scene(), canvas(), whole_on_screen());
}

void GraphView::centre_on_minimap(QPointF point) {
    pan(QRectF(canvas()).center() - Minimap::target_of(point, canvas(), whole_on_screen()));
}

void GraphView::resizeEvent(QResizeEvent* event) {
    if (event->oldSize().isValid()) {
        pan({(event->size().width() - event->oldSize().width()) / 2.0, 0});
    }
}

void GraphView::mousePressEvent(QMouseEvent* event) {
    last_mouse_ = event->position();
    dragging_minimap_ = is_on_minimap(event->pos());
    dragged_ = dragging_minimap_ ? std::numeric_limits<double>::infinity() : 0;
    if (dragging_minimap_) {
        centre_on_minimap(event->position());
    }
}

void GraphView::mouseMoveEvent(QMouseEvent* event) {
    const QPointF moved = event->position() - std::exchange(last_mouse_, event->position());
    dragged_ += moved.manhattanLength();
    if (dragging_minimap_) {
        centre_on_minimap(event->position());
    } else if (dragged_ > QApplication::startDragDistance()) {
        pan(moved);
    }
}

void GraphView::mouseReleaseEvent(QMouseEvent* event) {
    const NodeId node = node_under(event->position());
    if (event->button() != Qt::LeftButton || dragged_ > QApplication::startDragDistance() ||
        node == Outline::root) {
        return;
    }
    select_box(node);
    const QPointF inside = (event->position() - rect_on_screen(node)->topLeft()) / scale_;
    if (inside.x() < 22 && inside.y() < GraphLayout::header_height) {
        toggle(node);
    }
}

void GraphView::mouseDoubleClickEvent(QMouseEvent* event) {
    // The release that follows is no click of its own.
    dragged_ = std::numeric_limits<double>::infinity();
    last_mouse_ = event->position();
    if (const NodeId node = node_under(event->position());
        node != Outline::root && !is_on_minimap(event->pos())) {
        select_box(node);
        toggle(node);
    }
}

void GraphView::wheelEvent(QWheelEvent* event) {
    if (event->modifiers().testFlag(Qt::ControlModifier)) {
        zoom(std::pow(1.0015, event->angleDelta().y()), event->position());
    } else {
        const QPointF by =
            event->pixelDelta().isNull() ? QPointF(event->angleDelta()) * 0.7 : QPointF(event->pixelDelta());
        pan(event->modifiers().testFlag(Qt::ShiftModifier) ? by.transposed() : by);
    }
}

void GraphView::add_keys() {
    constexpr double stride = 60;
    auto* keys = new ViewKeys(this, "Graph");
    keys->add({Qt::Key_Period}, "Select the next box", [this] { step_box(1); });
    keys->add({Qt::Key_Comma}, "Select the previous box", [this] { step_box(-1); });
    keys->add({Qt::Key_Return}, "Open or close the selected group", [this] { toggle(marked_box()); });
    keys->add({Qt::Key_Plus, Qt::Key_Equal}, "Zoom in", [this] { zoom(1.25, QRectF(canvas()).center()); });
    keys->add({Qt::Key_Minus}, "Zoom out", [this] { zoom(0.8, QRectF(canvas()).center()); });
    keys->add({Qt::Key_Space}, "Fit everything", [this] { fit(); });
    keys->add_arrows("Pan", [this](int right, int down) { pan(-stride * QPointF(right, down)); });
}

// Boxes are numbered in the order in which they run, each group before what it holds.
void GraphView::step_box(int direction) {
    const NodeId count =
        session_.document() ? static_cast<NodeId>(session_.document()->graph.outline.nodes.size()) : 0;
    for (NodeId box = std::max(marked_box(), Outline::root) + direction; box > Outline::root && box < count;
         box += direction) {
        if (rect_on_screen(box)) {
            return select_box(box);
        }
    }
}

}  // namespace graphstep
