#pragma once

#include <QAbstractScrollArea>

#include "views/session/inspection.h"
#include "views/session/playback.h"

namespace graphstep {

/// A tensor's values as a table of any size. It holds the cells around those in sight and nothing else, where
/// Qt's table view would keep a record for every row.
class CellGrid : public QAbstractScrollArea {
    Q_OBJECT

public:
    explicit CellGrid(Playback& playback);

    /// Cells are shaded by their part of `range`. The scroll position stays if the shape does.
    void show_values(const std::optional<ShownValues>& values, double range);
    /// Marks the element and the block between it and `corner`, and scrolls to it.
    void set_element(std::int64_t element, std::int64_t corner);
    /// With all its digits; empty until the cell has been in sight and has arrived.
    QString text_at(TensorGridLayout::Cell cell) const;

Q_SIGNALS:
    void element_chosen(std::int64_t element, bool extends);

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;

    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;

private:
    /// With the cells that are cut off by the edges.
    CellWindow visible() const;
    QSize whole_cells_visible() const;
    QString row_label(std::int64_t row) const;
    QString column_label(std::int64_t column) const;
    void add_keys();
    void update_scroll_bars();
    void fetch(const CellWindow& needed);
    void paint_cell(QPainter& painter, const QRect& box, TensorGridLayout::Cell cell) const;
    TensorGridLayout::Cell cell_at(QPoint point) const;
    void choose(TensorGridLayout::Cell cell, bool extends = false);

    Playback& playback_;
    std::optional<ShownValues> values_;
    TensorGridLayout grid_;
    /// The axis of the whole tensor that the columns run along, or `no_id`.
    int column_axis_ = no_id;
    double range_ = 0;
    std::int64_t element_ = 0;
    /// Empty unless more than that element is selected.
    std::vector<AxisSlice> block_;
    QSize cell_size_;
    int label_width_ = 0;
    Cells cells_;
    CellWindow requested_;
};

}  // namespace graphstep
