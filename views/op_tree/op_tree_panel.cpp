#include "views/op_tree/op_tree_panel.h"

#include <QHeaderView>
#include <QLineEdit>
#include <QMenu>
#include <QMouseEvent>
#include <QScopedValueRollback>
#include <QToolTip>
#include <QTreeView>

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {

OpTreePanel::OpTreePanel(Session& session)
    : session_(session),
      model_(new OpTreeModel(this)),
      tree_(new QTreeView),
      search_(new QLineEdit),
      breakpoint_icon_(icon("breakpoint", colors::error)),
      what_if_icon_(icon("what-if", colors::warning)) {
    model_->mark_of = std::bind_front(&OpTreePanel::mark_of, this);
    search_->setObjectName("op_search");
    search_->setPlaceholderText("Find a module, an op or an op's number");
    search_->setClearButtonEnabled(true);
    tree_->setObjectName("op_tree");
    setFocusProxy(tree_);
    tree_->setModel(model_);
    tree_->setUniformRowHeights(true);
    tree_->setIndentation(13);
    tree_->setAllColumnsShowFocus(true);
    QHeaderView* header = tree_->header();
    header->setStretchLastSection(false);
    header->setSectionResizeMode(OpTreeModel::name_column, QHeaderView::Stretch);
    for (const auto& [section, sample] :
         {std::pair(OpTreeModel::output_column, "1×256×112×112"),
          std::pair(OpTreeModel::time_column, "88.8 ms"), std::pair(OpTreeModel::op_column, "8888")}) {
        header->resizeSection(section, fontMetrics().horizontalAdvance(sample) + 10);
    }
    QVBoxLayout* layout = column(this, 0, 0);
    QHBoxLayout* top = row(nullptr, 4, 0);
    top->addWidget(search_);
    layout->addLayout(top);
    layout->addWidget(tree_);

    tree_->viewport()->installEventFilter(this);
    connect(&session.breakpoints(), &BreakpointList::changed, tree_->viewport(),
            qOverload<>(&QWidget::update));
    connect(&session.playback(), &Playback::scenario_changed, tree_->viewport(),
            qOverload<>(&QWidget::update));
    connect(search_, &QLineEdit::returnPressed, this, &OpTreePanel::find_next);
    connect(&session, &Session::document_changed, this,
            [this] { model_->set_document(session_.document()); });
    connect(&session, &Session::selection_changed, this, &OpTreePanel::follow_selection);
    connect(tree_->selectionModel(), &QItemSelectionModel::currentRowChanged, this,
            [this](const QModelIndex& current) {
                if (!following_) {
                    session_.select_node(OpTreeModel::node_at(current));
                }
            });
}

void OpTreePanel::start_search() {
    search_->setFocus();
    search_->selectAll();
}

void OpTreePanel::toggle_breakpoint(NodeId node) {
    const Document& document = *session_.document();
    BreakpointList& breakpoints = session_.breakpoints();
    // A module's name could be read as something else, such as a condition.
    if (!breakpoints.toggle(breakpoint_text(document.symbols(), document.run(), document.outline[node]))
             .isEmpty()) {
        breakpoints.toggle(fmt::format("op {}", document.outline[node].first_op));
    }
}

QIcon OpTreePanel::mark_of(NodeId id) const {
    const OutlineNode& node = session_.document()->outline[id];
    const bool edited = std::ranges::any_of(session_.playback().scenario().edits, [&](const Edit& edit) {
        const OpId op = std::max(edit.target.position - 1, 0);
        return op >= node.first_op && op < node.end_op;
    });
    return session_.breakpoints().marks(id) ? breakpoint_icon_ : edited ? what_if_icon_ : QIcon();
}

// A right click must not select, or there would be nowhere left to run to.
bool OpTreePanel::eventFilter(QObject* /*watched*/, QEvent* event) {
    if (event->type() == QEvent::ContextMenu) {
        offer_menu(static_cast<QContextMenuEvent*>(event)->pos());
        return true;
    }
    return event->type() == QEvent::MouseButtonPress &&
           static_cast<QMouseEvent*>(event)->button() == Qt::RightButton;
}

void OpTreePanel::offer_menu(QPoint position) {
    if (const NodeId node = OpTreeModel::node_at(tree_->indexAt(position)); node != Outline::root) {
        auto* menu = new QMenu(this);
        menu->setAttribute(Qt::WA_DeleteOnClose);
        menu->addAction("&Run to Here", this, [this, node] { session_.navigator().run_to(node); });
        menu->addAction("Toggle &Breakpoint", this, [this, node] { toggle_breakpoint(node); });
        connect(&session_, &Session::document_changed, menu, &QMenu::close);
        menu->popup(tree_->viewport()->mapToGlobal(position));
    }
}

void OpTreePanel::follow_selection() {
    const QScopedValueRollback following(following_, true);
    tree_->setCurrentIndex(model_->index_of(session_.node()));
    tree_->scrollTo(tree_->currentIndex());
}

void OpTreePanel::find_next() {
    const std::string wanted = lowercase(search_->text().trimmed().toStdString());
    if (wanted.empty() || session_.node() == no_id) {
        return;
    }
    const Document& document = *session_.document();
    if (const std::optional<std::int64_t> op = parse_integer(wanted);
        op && *op >= 0 && *op < document.op_count()) {
        session_.select_op(static_cast<OpId>(*op));
        return;
    }
    const auto count = static_cast<NodeId>(document.outline.nodes.size());
    for (NodeId ahead = 1; ahead <= count; ++ahead) {
        const NodeId id = (session_.node() + ahead) % count;
        const OutlineNode& node = document.outline[id];
        const std::string name = node.kind == OutlineNode::Kind::module
                                     ? module_path(document.symbols(), document.run(), node.call)
                                     : node.title;
        if (lowercase(name + " " + node.detail).find(wanted) != std::string::npos) {
            session_.select_node(id);
            return;
        }
    }
    QToolTip::showText(search_->mapToGlobal(QPoint(0, search_->height())), "No module or op matches.",
                       search_);
}

}  // namespace graphstep
