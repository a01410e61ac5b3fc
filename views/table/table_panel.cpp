#include "views/table/table_panel.h"

#include <QAction>
#include <QClipboard>
#include <QGuiApplication>
#include <QHeaderView>
#include <QTreeView>

#include "views/theme/item_views.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr std::size_t longest_cell = 1500;
constexpr std::size_t most_notes = 8;

}  // namespace

class TablePanel::Model : public QAbstractTableModel {
public:
    using QAbstractTableModel::QAbstractTableModel;

    void reset(Table shown) {
        beginResetModel();
        table = std::move(shown);
        endResetModel();
    }

    int rowCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : static_cast<int>(table.rows.size());
    }
    int columnCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : static_cast<int>(table.columns.size());
    }

    QVariant data(const QModelIndex& index, int role) const override {
        const Table::Row& row = table.rows[index.row()];
        return role == Qt::DisplayRole ? qt_line(row.cells[index.column()].text.substr(0, longest_cell))
               : role == Qt::ToolTipRole && !row.full_name.empty()
                   ? tooltip(qt(row.full_name.substr(0, longest_cell)))
               : role == Qt::TextAlignmentRole ? alignment_of(index.column())
                                               : QVariant();
    }

    QVariant headerData(int column, Qt::Orientation /*orientation*/, int role) const override {
        return column >= std::ssize(table.columns) ? QVariant()
               : role == Qt::DisplayRole           ? qt(table.columns[column].title)
               : role == Qt::TextAlignmentRole     ? alignment_of(column)
                                                   : QVariant();
    }

    void sort(int column, Qt::SortOrder order) override {
        if (column >= 0 && column < std::ssize(table.columns)) {
            const auto key = [column](const Table::Row& row) {
                return std::tie(row.cells[column].number, row.cells[column].text);
            };
            beginResetModel();
            order == Qt::AscendingOrder ? std::ranges::stable_sort(table.rows, std::less(), key)
                                        : std::ranges::stable_sort(table.rows, std::greater(), key);
            endResetModel();
        }
    }

    Table table;

private:
    QVariant alignment_of(int column) const {
        return QVariant(Qt::AlignVCenter | (table.columns[column].numeric ? Qt::AlignRight : Qt::AlignLeft));
    }
};

TablePanel::TablePanel(const QString& name)
    : title_(paragraph("heading")),
      notes_(paragraph("muted")),
      view_(new QTreeView),
      model_(new Model(this)) {
    title_->setObjectName(name + "_title");
    notes_->setObjectName(name + "_notes");
    view_->setObjectName(name);
    view_->setModel(model_);
    view_->setRootIsDecorated(false);
    view_->setUniformRowHeights(true);
    view_->setTextElideMode(Qt::ElideMiddle);
    view_->setSortingEnabled(true);
    view_->header()->setSortIndicator(-1, Qt::DescendingOrder);
    view_->header()->setResizeContentsPrecision(100);
    view_->setAccessibleName("Tables");
    add_sort_menu(view_);
    view_
        ->addAction(
            "&Copy as CSV", QKeySequence::Copy, this,
            [this] {
                QGuiApplication::clipboard()->setText(QString::fromStdString(table_csv(model_->table)));
            })
        ->setShortcutContext(Qt::WidgetShortcut);
    QVBoxLayout* words = column(nullptr, 6, 2);
    words->addWidget(title_);
    words->addWidget(notes_);
    QVBoxLayout* layout = column(this, 0, 0);
    layout->addLayout(words);
    layout->addWidget(view_, 1);
    connect(view_, &QTreeView::activated, this, [this](const QModelIndex& index) {
        const Table::Row& chosen = model_->table.rows[index.row()];
        Q_EMIT row_chosen(qt(chosen.cells.front().text), QString::fromStdString(chosen.full_name));
    });
}

void TablePanel::show_table(Table table) {
    QHeaderView* header = view_->header();
    if (!std::ranges::equal(table.columns, model_->table.columns, {}, &Table::Column::title,
                            &Table::Column::title)) {
        header->setSortIndicator(-1, Qt::DescendingOrder);
    }
    title_->setText(qt_line(table.title.substr(0, longest_cell)));
    QStringList notes;
    std::ranges::transform(std::span(table.notes).first(std::min(table.notes.size(), most_notes)),
                           std::back_inserter(notes), qt_line);
    notes_->setText(notes.join('\n'));
    const bool has_numbers = std::ranges::any_of(table.columns, &Table::Column::numeric);
    model_->reset(std::move(table));
    model_->sort(header->sortIndicatorSection(), header->sortIndicatorOrder());
    header->setStretchLastSection(!has_numbers);
    header->setSectionResizeMode(QHeaderView::Interactive);
    for (int index = 0; index < header->count(); ++index) {
        view_->resizeColumnToContents(index);
        // Names are the longest, and give way first.
        header->resizeSection(index, std::min(header->sectionSize(index), std::max(width() * 45 / 100, 150)));
    }
}

}  // namespace graphstep
