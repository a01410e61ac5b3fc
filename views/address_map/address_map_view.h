#pragma once

#include <QWidget>

#include "views/address_map/address_axis.h"
#include "views/program/zoomed_axis.h"

namespace graphstep {

/// One device's addresses over time: each block is a box that lasts from its allocation to its free. The
/// bytes allocated are plotted above.
class AddressMapView : public QWidget {
    Q_OBJECT

public:
    enum class Coloring { line, pool, stream };

    AddressMapView();

    /// A null map leaves it empty.
    void show_device(std::shared_ptr<const MemoryMap> map, int device);
    void set_coloring(Coloring coloring);
    /// Dims the blocks whose stack lacks this text.
    void search(const QString& text);
    void fit();

    /// Null if a time is selected.
    const MemoryMap::Span* selected_block() const {
        return selected_ == no_id ? nullptr : &device_->blocks[selected_];
    }
    std::int64_t selected_time() const { return time_; }
    QRectF box_of(const MemoryMap::Span& span) const;

Q_SIGNALS:
    void selection_changed();

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;

private:
    QRectF map_area() const;
    void redraw();
    void zoom(double factor, QPointF around, Qt::Orientations along);
    void select(int block, std::int64_t time);
    void step_block(int direction);
    int block_at(QPointF point) const;
    QColor color_of(const MemoryMap::Span& block) const;
    void draw_blocks();
    void paint_total(QPainter& painter) const;
    void paint_scales(QPainter& painter) const;

    std::shared_ptr<const MemoryMap> map_;
    const MemoryMap::Device* device_ = nullptr;
    std::optional<AddressAxis> addresses_;
    std::vector<std::int64_t> allocated_;
    /// By stack.
    std::vector<int> line_numbers_;
    std::vector<bool> matches_;
    Coloring coloring_ = Coloring::line;
    ZoomedAxis across_;
    ZoomedAxis down_;
    /// Null when it has to be drawn again.
    QImage picture_;
    int selected_ = no_id;
    std::int64_t time_ = 0;
    QPointF last_pointer_;
    bool dragged_ = false;
};

}  // namespace graphstep
