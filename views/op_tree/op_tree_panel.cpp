#include "views/op_tree/op_tree_panel.h"

#include <QHeaderView>
#include <QLineEdit>
#include <QMenu>
#include <QMouseEvent>
#include <QScopedValueRollback>
#include <QToolButton>
#include <QToolTip>
#include <QTreeView>

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "views/op_tree/node_text.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {

OpTreePanel::OpTreePanel(Session& session)
    : session_(session),
      model_(new OpTreeModel(this)),
      tree_(new QTreeView),
      search_(new QLineEdit),
      breakpoint_icon_(icon("breakpoint", &Colors::error)),
      what_if_icon_(icon("what-if", &Colors::warning)) {
    model_->mark_of = std::bind_front(&OpTreePanel::mark_of, this);
    search_->setObjectName("op_search");
    search_->setPlaceholderText("Find a module, op or op number");
    search_->setClearButtonEnabled(true);
    tree_->setObjectName("op_tree");
    setFocusProxy(tree_);
    tree_->setModel(model_);
    tree_->setUniformRowHeights(true);
    tree_->setIndentation(13);
    tree_->setAllColumnsShowFocus(true);
    tree_->setTextElideMode(Qt::ElideMiddle);
    set_empty_hint(tree_, "The model ran no op. The Problems panel says what stopped it.");
    QHeaderView* header = tree_->header();
    header->setStretchLastSection(false);
    header->setMinimumSectionSize(20);
    header->setSectionResizeMode(OpTreeModel::name_column, QHeaderView::Stretch);
    QVBoxLayout* layout = column(this, 0, 0);
    QHBoxLayout* top = row(nullptr, 4, 0);
    top->addWidget(search_);
    layout->addLayout(top);
    layout->addWidget(tree_);

    tree_->installEventFilter(this);
    tree_->viewport()->installEventFilter(this);
    connect(&session.breakpoints(), &BreakpointList::changed, tree_->viewport(),
            qOverload<>(&QWidget::update));
    connect(&session.playback(), &Playback::scenario_changed, tree_->viewport(),
            qOverload<>(&QWidget::update));
    connect(search_, &QLineEdit::returnPressed, this, &OpTreePanel::find_next);
    connect(&session, &Session::document_changed, this, [this] {
        model_->set_document(session_.document());
        search_->clear();
        // A wrapper's one or two rows say nothing of the model.
        constexpr int fewest_useful_rows = 4;
        if (model_->rowCount({}) < fewest_useful_rows) {
            tree_->expandToDepth(0);
        }
        measure_columns();
    });
    connect(&session, &Session::selection_changed, this, &OpTreePanel::follow_selection);
    connect(tree_->selectionModel(), &QItemSelectionModel::currentRowChanged, this,
            [this](const QModelIndex& current) {
                if (!following_) {
                    session_.select_node(OpTreeModel::node_at(current));
                }
            });
}

void OpTreePanel::measure_columns() {
    constexpr NodeId most_measured = 400;
    constexpr int cell_margins = 10;
    constexpr int icon_room = 22;
    const NodeId count =
        session_.document() ? static_cast<NodeId>(session_.document()->outline.nodes.size()) : 0;
    for (int column = 0; column < OpTreeModel::column_count; ++column) {
        std::vector<int> widths;
        for (NodeId node = count - 1; node > Outline::root; node -= 1 + count / most_measured) {
            const int indent = session_.document()->outline[node].depth * tree_->indentation() + icon_room;
            widths.push_back(fontMetrics().horizontalAdvance(
                                 model_->index_of(node).siblingAtColumn(column).data().toString()) +
                             cell_margins + (column == OpTreeModel::name_column ? indent : 0));
        }
        std::ranges::sort(widths);
        // A few long names or shapes must not take the room of all the rest.
        const std::size_t percent = column == OpTreeModel::name_column     ? 80
                                    : column == OpTreeModel::output_column ? 95
                                                                           : 100;
        wanted_widths_.at(column) = std::max(widths.empty() ? 0 : widths[(widths.size() - 1) * percent / 100],
                                             tree_->header()->sectionSizeHint(column));
    }
    fit_columns();
}

// Names matter most, so in a narrow panel the other columns give way. The tooltip has them all.
void OpTreePanel::fit_columns() {
    constexpr int widest_claim_of_names = 220;
    int room = width() - style()->pixelMetric(QStyle::PM_ScrollBarExtent) -
               std::min(wanted_widths_[OpTreeModel::name_column], widest_claim_of_names);
    for (const int column : {OpTreeModel::op_column, OpTreeModel::output_column, OpTreeModel::time_column}) {
        const bool fits = wanted_widths_.at(column) <= room;
        room -= fits ? wanted_widths_.at(column) : 0;
        tree_->setColumnHidden(column, !fits);
        tree_->setColumnWidth(column, wanted_widths_.at(column));
    }
}

void OpTreePanel::resizeEvent(QResizeEvent* /*event*/) {
    fit_columns();
    tree_->scrollTo(tree_->currentIndex());
}

void OpTreePanel::add_button(QAction* action) {
    auto* button = new QToolButton;
    button->setDefaultAction(action);
    button->setAutoRaise(true);
    layout()->itemAt(0)->layout()->addWidget(button);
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
bool OpTreePanel::eventFilter(QObject* watched, QEvent* event) {
    if (event->type() == QEvent::ContextMenu) {
        // The Menu key reaches the tree, and the mouse its viewport.
        offer_menu(watched == tree_ ? tree_->visualRect(tree_->currentIndex()).center()
                                    : static_cast<QContextMenuEvent*>(event)->pos());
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
        if (node_matches(document, document.outline[id], wanted)) {
            session_.select_node(id);
            return;
        }
    }
    QToolTip::showText(search_->mapToGlobal(QPoint(0, search_->height())), "No module or op matches.",
                       search_);
}

}  // namespace graphstep
