#include "views/op_tree/op_tree_panel.h"

#include <QHeaderView>
#include <QLineEdit>
#include <QScopedValueRollback>
#include <QToolTip>
#include <QTreeView>

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "views/theme/widgets.h"

namespace graphstep {

OpTreePanel::OpTreePanel(Session& session)
    : session_(session), model_(new OpTreeModel(this)), tree_(new QTreeView), search_(new QLineEdit) {
    search_->setObjectName("op_search");
    search_->setPlaceholderText("Find a module, an op or an op's number");
    search_->setClearButtonEnabled(true);
    tree_->setObjectName("op_tree");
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
