#include "views/breakpoints/breakpoints_panel.h"

#include <QAction>
#include <QHeaderView>
#include <QLineEdit>
#include <QTreeWidget>

#include "core/base/text.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {

BreakpointsPanel::BreakpointsPanel(Session& session)
    : session_(session), field_(new QLineEdit), problem_(paragraph("error")), list_(new QTreeWidget) {
    field_->setObjectName("new_breakpoint");
    field_->setPlaceholderText(
        "Add one: op 12 · type conv* · module layer2.* if abs > 100 · model.py:88 · nan or inf · error > "
        "1e-2");
    problem_->setObjectName("breakpoint_problem");
    problem_->hide();
    list_->setObjectName("breakpoints");
    list_->setRootIsDecorated(false);
    list_->setAccessibleName("Breakpoints");
    set_empty_hint(list_,
                   "No breakpoints. Type one above, or set one on the selection with {toggle_breakpoint}. "
                   "Then use {continue}.");
    list_->setHeaderLabels({"Breakpoint (F2 edits, Delete removes)", "Tested at"});
    list_->header()->setStretchLastSection(false);
    list_->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    list_->header()->setSectionResizeMode(1, QHeaderView::ResizeToContents);
    QVBoxLayout* layout = column(this, 4, 4);
    layout->addWidget(field_);
    layout->addWidget(problem_);
    layout->addWidget(list_, 1);

    BreakpointList& breakpoints = session.breakpoints();
    add_remove_action(list_, [this, &breakpoints] { breakpoints.remove(list_->currentIndex().row()); });
    connect(&breakpoints, &BreakpointList::changed, this, &BreakpointsPanel::refresh);
    connect(list_, &QTreeWidget::itemChanged, this, &BreakpointsPanel::apply_change);
    connect(field_, &QLineEdit::returnPressed, this, [this, &breakpoints] {
        show_problem(breakpoints.set(field_->text().toStdString()));
        if (problem_->isHidden()) {
            field_->clear();
        }
    });
}

void BreakpointsPanel::start_typing() {
    field_->setFocus();
    field_->selectAll();
}

// The rows are reused, since one of them may be reporting the change that led here.
void BreakpointsPanel::refresh() {
    const QSignalBlocker quiet(list_);
    const std::vector<BreakpointList::Entry>& entries = session_.breakpoints().entries();
    while (list_->topLevelItemCount() > std::ssize(entries)) {
        delete list_->topLevelItem(list_->topLevelItemCount() - 1);
    }
    for (int index = 0; const auto& [breakpoint, enabled, lost] : entries) {
        QTreeWidgetItem* item =
            index < list_->topLevelItemCount() ? list_->topLevelItem(index) : new QTreeWidgetItem(list_);
        ++index;
        item->setFlags(item->flags() | Qt::ItemIsEditable);
        item->setCheckState(0, enabled ? Qt::Checked : Qt::Unchecked);
        item->setText(0, qt(breakpoint.text));
        item->setText(1, lost                   ? "no longer fits"
                         : breakpoint.has_place ? qt(count_text(std::ssize(breakpoint.nodes), "place"))
                                                : "every op");
        item->setToolTip(1, !lost
                                ? QString()
                                : tooltip(qt(fmt::format("It stops nowhere, because this capture has no {}.",
                                                         lost->op     ? lost->op->name
                                                         : lost->line ? "line “" + lost->line->text + "”"
                                                                      : "such place"))));
        set_text_color(item, 0, lost ? &Colors::faint : &Colors::ink);
        set_text_color(item, 1, lost ? &Colors::warning : &Colors::muted);
    }
}

void BreakpointsPanel::apply_change(QTreeWidgetItem* item) {
    const int index = list_->indexOfTopLevelItem(item);
    const bool enabled = item->checkState(0) == Qt::Checked;
    // One that no longer fits must not come back on whatever has its number now.
    if (item->text(0) != qt(session_.breakpoints().entries().at(index).breakpoint.text)) {
        show_problem(session_.breakpoints().set(item->text(0).toStdString(), index));
    }
    session_.breakpoints().set_enabled(index, enabled);
}

void BreakpointsPanel::show_problem(const QString& problem) {
    problem_->setText(sentence(problem));
    problem_->setVisible(!problem.isEmpty());
}

}  // namespace graphstep
