#include "views/streams/streams_panel.h"

#include <QFormLayout>
#include <QHeaderView>
#include <QSpinBox>
#include <QTreeView>

#include <array>
#include <numeric>

#include "core/base/text.h"
#include "core/report/gpu_text.h"
#include "core/trace/describe.h"
#include "views/streams/schedule_color.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {

/// A row for each task, in any order.
class TaskTable : public QAbstractTableModel {
public:
    enum Column { task_column, stream_column, time_column, slack_column, column_count };
    using QAbstractTableModel::QAbstractTableModel;

    void show_tasks(DocumentPtr document, TaskViewPtr tasks) {
        beginResetModel();
        document_ = std::move(document);
        tasks_ = std::move(tasks);
        order_.resize(tasks_ ? tasks_->analysis.graph.tasks.size() : 0);
        std::iota(order_.begin(), order_.end(), 0);
        endResetModel();
    }
    OpId op_at(int row) const { return tasks_->analysis.graph.tasks[order_[row]].op; }

    int rowCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : static_cast<int>(order_.size());
    }
    int columnCount(const QModelIndex& /*parent*/) const override { return column_count; }
    QVariant headerData(int section, Qt::Orientation /*orientation*/, int role) const override {
        return role == Qt::DisplayRole ? std::array{"Task", "Stream", "Time", "Slack"}.at(section)
                                       : QVariant();
    }

    QVariant data(const QModelIndex& index, int role) const override {
        const std::int64_t value = key_of(order_[index.row()], index.column());
        const bool critical = index.column() == slack_column && value == 0;
        if (role == Qt::DisplayRole) {
            return qt(index.column() == task_column
                          ? op_text(document_->symbols(), document_->run(), op_at(index.row()))
                      : index.column() == stream_column ? std::to_string(value)
                      : critical                        ? "critical"
                                                        : duration_text(static_cast<double>(value)));
        }
        if (role == Qt::DecorationRole && index.column() == stream_column) {
            return schedule_color(tasks_->analysis.schedule, static_cast<int>(value));
        }
        return role == Qt::ForegroundRole && critical ? colors().error : QVariant();
    }

    void sort(int column, Qt::SortOrder order) override {
        beginResetModel();
        std::ranges::sort(order_, {}, [&](TaskId task) {
            return std::pair((order == Qt::AscendingOrder ? 1 : -1) * key_of(task, column), task);
        });
        endResetModel();
    }

private:
    std::int64_t key_of(TaskId task, int column) const {
        const StreamAnalysis& analysis = tasks_->analysis;
        return column == stream_column  ? analysis.schedule.stream_of[task]
               : column == time_column  ? analysis.durations_ns[task]
               : column == slack_column ? analysis.critical.slack_ns[task]
                                        : task;
    }

    DocumentPtr document_;
    TaskViewPtr tasks_;
    std::vector<TaskId> order_;
};

StreamsPanel::StreamsPanel(Session& session)
    : session_(session),
      summary_(paragraph("heading")),
      cap_(new QSpinBox),
      facts_(new QFormLayout),
      tasks_(new TaskTable(this)),
      table_(new QTreeView) {
    summary_->setObjectName("stream_summary");
    cap_->setObjectName("stream_cap");
    cap_->setRange(0, 9999);
    cap_->setSpecialValueText("No cap on streams");
    cap_->setPrefix("At most ");
    cap_->setKeyboardTracking(false);
    facts_->setVerticalSpacing(2);
    table_->setObjectName("task_table");
    table_->setModel(tasks_);
    table_->setRootIsDecorated(false);
    table_->setUniformRowHeights(true);
    table_->setSortingEnabled(true);
    add_sort_menu(table_);
    set_empty_hint(table_, "No op of this run launches work, so there is nothing to put on streams.");
    table_->sortByColumn(TaskTable::time_column, Qt::DescendingOrder);
    table_->header()->setStretchLastSection(false);
    table_->header()->setDefaultSectionSize(84);
    table_->header()->setSectionResizeMode(TaskTable::task_column, QHeaderView::Stretch);
    QHBoxLayout* top = row(nullptr, 0, 8);
    top->addWidget(summary_, 1);
    top->addWidget(cap_);
    // In a scroll area, so that the figures never force the window to be taller.
    QVBoxLayout* layout = column(scrolling_content(this), 8, 6);
    layout->addLayout(top);
    layout->addLayout(facts_);
    layout->addWidget(table_, 1);

    connect(&session, &Session::document_changed, this, &StreamsPanel::refresh);
    connect(&session, &Session::tasks_changed, this, &StreamsPanel::refresh);
    connect(cap_, &QSpinBox::valueChanged, &session, &Session::cap_streams);
    connect(table_->selectionModel(), &QItemSelectionModel::currentRowChanged, this,
            [this](const QModelIndex& current) {
                if (current.isValid()) {
                    session_.select_op(tasks_->op_at(current.row()));
                }
            });
}

void StreamsPanel::showEvent(QShowEvent* /*event*/) {
    refresh();
}

void StreamsPanel::refresh() {
    const TaskViewPtr wanted = isVisible() ? session_.tasks() : nullptr;
    if (std::exchange(shown_, wanted) == wanted) {
        return;
    }
    tasks_->show_tasks(shown_ ? session_.document() : nullptr, shown_);
    while (facts_->rowCount() > 0) {
        facts_->removeRow(0);
    }
    if (!shown_) {
        return;
    }
    tasks_->sort(table_->header()->sortIndicatorSection(), table_->header()->sortIndicatorOrder());
    const QSignalBlocker quiet(cap_);
    cap_->setValue(shown_->cap);
    summary_->setText(qt(stream_summary(shown_->statistics)));
    std::vector<Fact> facts = gpu_facts(session_.document()->capture);
    std::ranges::move(stream_facts(session_.document()->capture, shown_->statistics),
                      std::back_inserter(facts));
    for (const auto& [name, value] : facts) {
        QLabel* text = paragraph();
        text->setObjectName("fact " + qt(name));
        text->setText(qt(value));
        facts_->addRow(plain_label(qt(name), "muted"), text);
    }
}

}  // namespace graphstep
