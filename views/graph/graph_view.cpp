#include "views/graph/graph_view.h"

#include <QApplication>
#include <QMouseEvent>
#include <QToolTip>

#include "views/graph/graph_painter.h"
#include "views/op_tree/op_tree_model.h"
#include "views/session/background.h"
#include "views/theme/theme.h"

namespace graphstep {
namespace {

constexpr double border_gap = 16;
constexpr double smallest_scale = 0.02;
constexpr double largest_scale = 3;
constexpr double smallest_opening_scale = 0.8;

}  // namespace

GraphView::GraphView(Session& session) : session_(session) {
    setObjectName("graph");
    setFocusPolicy(Qt::StrongFocus);
    setMinimumSize(200, 120);
    connect(&session, &Session::document_changed, this, &GraphView::reset);
    connect(&session, &Session::selection_changed, this, &GraphView::follow_selection);
    connect(&session, &Session::comparison_changed, this, qOverload<>(&QWidget::update));
}

void GraphView::reset() {
    layout_ = {};
    opened_by_user_.clear();
    opened_for_selection_.clear();
    anchor_ = no_id;
    problem_.clear();
    if (session_.document()) {
        // One box alone, or three phases, would say nothing yet.
        const Outline& outline = session_.document()->outline;
        for (NodeId node = Outline::root; node != no_id;) {
            std::vector<NodeId> shown;
            std::ranges::copy_if(outline[node].children, std::back_inserter(shown),
                                 [&](NodeId child) { return outline[child].tasks > 0; });
            const auto largest =
                std::ranges::max_element(shown, {}, [&](NodeId child) { return outline[child].tasks; });
            node = !shown.empty() && shown.size() <= 2 &&
                           outline[*largest].kind == OutlineNode::Kind::module && outline[*largest].tasks > 1
                       ? *largest
                       : no_id;
            opened_by_user_.insert(node);
        }
        request_layout();
    }
    update();
}

NodeId GraphView::marked_node() const {
    if (session_.node() == no_id) {
        return no_id;
    }
    const Outline& outline = session_.document()->outline;
    NodeId node = session_.node();
    for (; node != Outline::root && outline[node].tasks == 0; node = outline[node].parent) {
        const std::vector<NodeId>& siblings = outline[outline[node].parent].children;
        const auto has_box = [&](NodeId sibling) { return outline[sibling].tasks > 0; };
        const auto before = std::find_if(siblings.rend() - outline[node].row, siblings.rend(), has_box);
        const auto first = std::ranges::find_if(siblings, has_box);
        if (first != siblings.end()) {
            node = before != siblings.rend() ? *before : *first;
            break;
        }
    }
    while (node != Outline::root && layout_.inside(outline[node].parent) == nullptr) {
        node = outline[node].parent;
    }
    return node == Outline::root ? no_id : node;
}

void GraphView::follow_selection() {
    const Outline& outline = session_.document()->outline;
    // A module with a single task stands for it well enough.
    std::set<NodeId> needed;
    for (NodeId node = outline[session_.node()].parent; node != Outline::root; node = outline[node].parent) {
        if (outline[node].tasks > 1) {
            needed.insert(node);
        }
    }
    should_reveal_ = true;
    const bool on_screen =
        std::ranges::all_of(needed, [&](NodeId node) { return layout_.inside(node) != nullptr; });
    if (on_screen && !laying_out_) {
        reveal_selection();
    } else {
        anchor_ = marked_node();
        opened_for_selection_ = std::move(needed);
        request_layout();
    }
    update();
}

void GraphView::toggle(NodeId node) {
    const Outline& outline = session_.document()->outline;
    if (node <= Outline::root || outline[node].kind == OutlineNode::Kind::op) {
        return;
    }
    opened_by_user_.merge(opened_for_selection_);
    opened_for_selection_.clear();
    if (opened_by_user_.erase(node) == 0) {
        opened_by_user_.insert(node);
    }
    anchor_ = node;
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
        update();
    };
    in_background(
        this,
        [document = session_.document(), expanded, font = font(), earlier = layout_] {
            return GraphLayout(*document, expanded, font, earlier);
        },
        [finish](const GraphLayout& layout) { finish(&layout, {}); },
        [finish](const QString& error) { finish(nullptr, error); });
}

void GraphView::take_layout(const GraphLayout& layout) {
    const bool is_first = layout_.inside(Outline::root) == nullptr;
    const std::optional<QRectF> before = box_on_screen(anchor_);
    layout_ = layout;
    if (is_first) {
        fit();
        zoom(std::max(smallest_opening_scale / scale_, 1.0), QPointF(width() / 2.0, border_gap));
    } else if (const std::optional<QRectF> after = box_on_screen(anchor_); before && after) {
        pan(QPointF(before->center().x() - after->center().x(), before->top() - after->top()));
    }
    if (should_reveal_) {
        reveal_selection();
        should_reveal_ = layout_is_stale_;
    }
}

std::optional<QRectF> GraphView::box_on_screen(NodeId node) const {
    const std::optional<QRectF> rect = node == no_id || !session_.document()
                                           ? std::nullopt
                                           : layout_.rect_of(session_.document()->outline, node);
    return rect ? std::optional(to_screen().mapRect(*rect)) : std::nullopt;
}

void GraphView::reveal_selection() {
    should_reveal_ = false;
    const std::optional<QRectF> box = box_on_screen(marked_node());
    const QRectF view = rect();
    if (!box || view.contains(*box) || (box->height() > view.height() / 2 && view.intersects(*box))) {
        return;
    }
    const bool fits_across = box->left() >= 0 && box->right() <= view.right();
    pan({fits_across ? 0 : view.center().x() - box->center().x(),
         std::max(view.center().y() - box->height() / 2, border_gap) - box->top()});
}

void GraphView::fit() {
    if (const GroupLayout* root = layout_.inside(Outline::root); root != nullptr && !root->size.isEmpty()) {
        scale_ = std::clamp(std::min((width() - border_gap) / root->size.width(),
                                     (height() - border_gap) / root->size.height()),
                            smallest_scale, 1.0);
        offset_ = QRectF(rect()).center() - scale_ * QRectF({}, root->size).center();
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
        offset_ = {std::min(std::max(offset_.x(), kept - scale_ * root->size.width()), width() - kept),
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
    QToolTip::showText(help->globalPos(),
                       node == Outline::root ? QString() : node_tooltip(*session_.document(), node), this);
    return true;
}

void GraphView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), colors::canvas);
    if (!session_.document()) {
        return;
    }
    const GroupLayout* root = layout_.inside(Outline::root);
    painter.setPen(colors::muted);
    if (root == nullptr || root->boxes.empty()) {
        painter.drawText(rect(), Qt::AlignCenter,
                         !problem_.isEmpty() ? problem_
                         : root == nullptr   ? "Laying out…"
                                             : "No op of this run launches work.");
        return;
    }
    painter.setTransform(to_screen());
    paint_graph(painter, {*session_.document(), layout_, marked_node(), session_.comparison().get()},
                to_screen().inverted().mapRect(QRectF(rect())));
}

void GraphView::resizeEvent(QResizeEvent* event) {
    if (event->oldSize().isValid()) {
        pan({(event->size().width() - event->oldSize().width()) / 2.0, 0});
    }
}

void GraphView::mousePressEvent(QMouseEvent* event) {
    last_mouse_ = event->position();
    dragged_ = 0;
}

void GraphView::mouseMoveEvent(QMouseEvent* event) {
    const QPointF moved = event->position() - std::exchange(last_mouse_, event->position());
    dragged_ += moved.manhattanLength();
    if (dragged_ > QApplication::startDragDistance()) {
        pan(moved);
    }
}

void GraphView::mouseReleaseEvent(QMouseEvent* event) {
    const NodeId node = node_under(event->position());
    if (event->button() != Qt::LeftButton || dragged_ > QApplication::startDragDistance() ||
        node == Outline::root) {
        return;
    }
    session_.select_node(node);
    const QPointF inside = (event->position() - box_on_screen(node)->topLeft()) / scale_;
    if (inside.x() < 22 && inside.y() < GraphLayout::header_height) {
        toggle(node);
    }
}

void GraphView::mouseDoubleClickEvent(QMouseEvent* event) {
    // The release that follows is no click of its own.
    dragged_ = std::numeric_limits<double>::infinity();
    last_mouse_ = event->position();
    if (const NodeId node = node_under(event->position()); node != Outline::root) {
        session_.select_node(node);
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

void GraphView::keyPressEvent(QKeyEvent* event) {
    constexpr double stride = 60;
    const QPointF centre = QRectF(rect()).center();
    switch (event->key()) {
        case Qt::Key_Space:
            return fit();
        case Qt::Key_Return:
        case Qt::Key_Enter:
            return toggle(marked_node());
        case Qt::Key_Plus:
        case Qt::Key_Equal:
            return zoom(1.25, centre);
        case Qt::Key_Minus:
            return zoom(0.8, centre);
        case Qt::Key_Up:
        case Qt::Key_Down:
            return pan({0, event->key() == Qt::Key_Up ? stride : -stride});
        case Qt::Key_Left:
        case Qt::Key_Right:
            return pan({event->key() == Qt::Key_Left ? stride : -stride, 0});
        default:
            return QWidget::keyPressEvent(event);
    }
}

}  // namespace graphstep
