#pragma once

#include <QImage>
#include <QWidget>

#include "views/session/inspection.h"
#include "views/session/playback.h"

namespace graphstep {

/// A tensor's values as colours: one plane, a mosaic of all, or three as red, green and blue. The engine
/// draws only what is in sight.
class HeatMap : public QWidget {
    Q_OBJECT

public:
    /// The cell at the top left, and the pixels that a cell takes each way.
    struct Camera {
        QPointF origin;
        QSizeF zoom{1, 1};
    };

    explicit HeatMap(Playback& playback);

    /// Of `look`, it takes the kind, the range, the offset and the channels. The camera stays if the shape
    /// does.
    void show_values(const std::optional<ShownValues>& values, const PictureSpec& look);
    /// Marks the element and the block between it and `corner`, and turns to its plane.
    void set_element(std::int64_t element, std::int64_t corner);
    /// Nothing until it has arrived.
    std::optional<QColor> color_at(TensorGridLayout::Cell cell) const;
    /// Nothing fits it all in.
    void set_camera(const std::optional<Camera>& camera);

Q_SIGNALS:
    void element_chosen(std::int64_t element, bool extends);
    void camera_moved(const std::optional<graphstep::HeatMap::Camera>& camera);

protected:
    void paintEvent(QPaintEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;

private:
    QRectF area() const;
    Camera fitted() const;
    Camera camera() const { return camera_.value_or(fitted()); }
    QTransform to_screen() const;
    QRectF on_screen(QRectF cells) const { return to_screen().mapRect(cells); }
    void zoom(double factor, QPointF around);
    TensorGridLayout::Cell cell_at(QPointF point) const;
    void choose(TensorGridLayout::Cell cell, bool extends);
    QPointF mark_on_screen() const;
    void move_mark(bool extends, int right, int down);
    void fetch();
    void paint_marks(QPainter& painter) const;

    Playback& playback_;
    std::optional<ShownValues> values_;
    /// Its window and steps are what was last asked for. The rest is what to show.
    PictureSpec requested_;
    TensorGridLayout grid_;
    std::int64_t element_ = 0;
    std::int64_t corner_ = 0;
    std::optional<Camera> camera_;
    QImage picture_;
    QRectF picture_cells_;
    QPointF last_pointer_;
    bool dragged_ = false;
};

}  // namespace graphstep
