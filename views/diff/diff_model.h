#pragma once

#include <QAbstractTableModel>

#include <set>

#include "views/session/comparison.h"

namespace graphstep {

/// Two runs side by side. Equal stretches, long changes and the repeats of a loop are folded.
class DiffModel : public QAbstractTableModel {
public:
    enum Column { left_op, left_line, right_op, right_line, column_count };

    struct Row {
        enum class Kind { ops, heading, fold };
        Kind kind = Kind::ops;
        int hunk = 0;
        OpId left = no_id;
        OpId right = no_id;
        /// For a fold, how many rows it hides.
        int hidden = 0;
    };

    using QAbstractTableModel::QAbstractTableModel;
    void set_comparison(ComparisonPtr comparison);
    void unfold(int hunk);
    const std::vector<Row>& rows() const { return rows_; }

    int rowCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : static_cast<int>(rows_.size());
    }
    int columnCount(const QModelIndex& parent) const override { return parent.isValid() ? 0 : column_count; }
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    void build_rows();
    void add_hunk(int index);
    QString text(const Row& row, int column, bool in_full) const;

    ComparisonPtr comparison_;
    std::set<int> unfolded_;
    std::vector<Row> rows_;
};

}  // namespace graphstep
