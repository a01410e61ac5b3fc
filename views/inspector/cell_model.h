#pragma once

#include <QAbstractTableModel>
#include <QTimer>

#include "core/analysis/slice.h"
#include "core/protocol/tensor_messages.h"
#include "views/session/replay_engine.h"

namespace graphstep {

/// A tensor's values as a table of any size. Only the cells in sight are fetched from the engine.
class CellModel : public QAbstractTableModel {
public:
    /// The value with all its digits.
    static constexpr int exact_role = Qt::UserRole;

    CellModel(ReplayEngine& engine, QObject* parent);

    /// `slice` is the query's, parsed. Cells are shaded by their part of `largest_magnitude`.
    void show(TensorQuery query, std::vector<AxisSlice> slice, double largest_magnitude);
    void clear();
    /// The index in the whole tensor.
    std::vector<std::int64_t> element_at(const QModelIndex& index) const;

    int rowCount(const QModelIndex& parent) const override { return parent.isValid() ? 0 : rows_; }
    int columnCount(const QModelIndex& parent) const override { return parent.isValid() ? 0 : columns_; }
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    const std::string* text_at(const QModelIndex& index) const;
    void fetch();

    ReplayEngine& engine_;
    TensorQuery query_;
    std::vector<AxisSlice> slice_;
    /// The last axis that the slice keeps, or `no_id`.
    int column_axis_ = no_id;
    double largest_magnitude_ = 0;
    int rows_ = 0;
    int columns_ = 0;
    Cells cells_;
    CellWindow requested_;
    mutable QRect wanted_;
    mutable QTimer fetch_timer_;
};

}  // namespace graphstep
