#include "views/diff/diff_panel.h"

#include <QHeaderView>
#include <QScopedValueRollback>
#include <QScrollBar>
#include <QTreeView>

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "views/theme/item_views.h"
#include "views/theme/widgets.h"

namespace graphstep {

using Row = DiffModel::Row;

DiffPanel::DiffPanel(Session& session)
    : session_(session), model_(new DiffModel(this)), table_(new QTreeView), summary_(paragraph("muted")) {
    summary_->setObjectName("diff_summary");
    table_->setObjectName("diff");
    table_->setModel(model_);
    table_->setRootIsDecorated(false);
    table_->setUniformRowHeights(true);
    table_->header()->setStretchLastSection(false);
    for (const int section : {DiffModel::left_op, DiffModel::right_op}) {
        table_->header()->setSectionResizeMode(section, QHeaderView::Stretch);
        table_->header()->resizeSection(section + 1, 110);
    }
    table_->setTextElideMode(Qt::ElideRight);
    set_empty_hint(table_,
                   "Two runs are shown side by side here, op by op. Choose a reference in the bar above.");
    QHBoxLayout* top = row(nullptr, 6, 8);
    top->addWidget(summary_, 1);
    QVBoxLayout* layout = column(this, 0, 0);
    layout->addLayout(top);
    layout->addWidget(table_);

    connect(&session, &Session::comparison_changed, this, &DiffPanel::refresh);
    connect(&session, &Session::difference_selected, this,
            [this] { show_row([&](const Row& row) { return row.hunk == session_.difference(); }, true); });
    connect(&session, &Session::selection_changed, this,
            [this] { show_row([&](const Row& row) { return row.left == session_.op(); }, false); });
    connect(table_->selectionModel(), &QItemSelectionModel::currentRowChanged, this, &DiffPanel::choose);
    const auto unfold = [this](const QModelIndex& index) {
        if (index.isValid() && index.row() < std::ssize(model_->rows()) &&
            model_->rows()[index.row()].kind == Row::Kind::fold) {
            const int scrolled = table_->verticalScrollBar()->value();
            model_->unfold(model_->rows()[index.row()].hunk);
            span_rows();
            table_->doItemsLayout();
            table_->verticalScrollBar()->setValue(scrolled);
        }
    };
    connect(table_, &QTreeView::clicked, this, unfold);
    connect(table_, &QTreeView::activated, this, unfold);
}

// The ops matter most, and the source panel shows the chosen one's line.
void DiffPanel::resizeEvent(QResizeEvent* /*event*/) {
    constexpr int least_width_with_lines = 760;
    for (const int section : {DiffModel::left_line, DiffModel::right_line}) {
        table_->setColumnHidden(section, width() < least_width_with_lines);
    }
}

void DiffPanel::refresh() {
    const ComparisonPtr& comparison = session_.comparison();
    model_->set_comparison(comparison);
    span_rows();
    QStringList counts;
    for (const Hunk::Kind kind :
         {Hunk::Kind::structure, Hunk::Kind::shape, Hunk::Kind::constant, Hunk::Kind::value}) {
        if (const auto count = comparison ? std::ranges::count(comparison->diff.hunks, kind, &Hunk::kind) : 0;
            count > 0) {
            counts.append(qt(fmt::format(
                "{} of {}", counts.isEmpty() ? count_text(count, "change") : std::to_string(count),
                name_of(kind))));
        }
    }
    const bool alone = session_.document() && session_.document()->capture.runs.size() == 1;
    summary_->setText(!comparison
                          ? (alone ? "This capture has one run. Choose a reference in the bar above." : "")
                      : counts.isEmpty() ? "The ops, shapes and constants are the same."
                                         : "Against " + qt(comparison->other_name()) + ": " +
                                               counts.join(", ") + ". F7 goes to the next.");
    Q_EMIT summed_up(!comparison ? "not compared" : counts.isEmpty() ? "the same" : "different");
}

void DiffPanel::span_rows() {
    for (int row = 0; row < std::ssize(model_->rows()); ++row) {
        if (model_->rows()[row].kind != Row::Kind::ops) {
            table_->setFirstColumnSpanned(row, {}, true);
        }
    }
}

void DiffPanel::choose(const QModelIndex& index) {
    if (busy_ || !index.isValid()) {
        return;
    }
    const QScopedValueRollback busy(busy_, true);
    const Row& row = model_->rows()[index.row()];
    const Comparison& comparison = *session_.comparison();
    if (row.kind != Row::Kind::fold && comparison.diff.hunks[row.hunk].kind != Hunk::Kind::equal) {
        session_.select_difference(row.hunk);
    }
    if (row.left != no_id) {
        session_.select_op(row.left);
    } else if (const RunRef side = comparison.diff.right; row.right != no_id) {
        session_.show_stack(side.symbols().frames_of(source_stack(side.run(), side.op(row.right))),
                            comparison.other);
    }
}

void DiffPanel::show_row(const std::function<bool(const Row&)>& wanted, bool centred) {
    if (busy_) {
        return;
    }
    const QScopedValueRollback busy(busy_, true);
    const auto row = std::ranges::find_if(model_->rows(), wanted);
    const QModelIndex index =
        model_->index(row == model_->rows().end() ? -1 : static_cast<int>(row - model_->rows().begin()), 0);
    table_->setCurrentIndex(index);
    table_->scrollTo(index, centred ? QAbstractItemView::PositionAtCenter : QAbstractItemView::EnsureVisible);
}

}  // namespace graphstep
