#pragma once

#include <QImage>
#include <QWidget>

#include "views/session/inspection.h"
#include "views/session/playback.h"

namespace graphstep {

/// A tensor's values as colours: one plane, or a mosaic of all. The engine draws only what is in sight.
class HeatMap : public QWidget {
    Q_OBJECT

public:
    /// The cell at the top left, and the pixels that a cell takes each way.
    struct Camera {
        QPointF origin;
        QSizeF zoom{1, 1};
    };

    explicit HeatMap(Playback& playback);

    /// Full colour means `range`. The camera stays if the shape does.
    void show_values(const std::optional<ShownValues>& values, TensorGridLayout::Kind kind, double range);
    /// Marks the element, and turns to its plane.
    void set_element(std::int64_t element);
    /// Nothing fits it all in.
    void set_camera(const std::optional<Camera>& camera);

Q_SIGNALS:
    void element_chosen(std::int64_t element);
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
    QRectF on_screen(QRectF cells) const;
    void zoom(double factor, QPointF around);
    void choose(TensorGridLayout::Cell cell);
    QPointF mark_on_screen() const;
    void move_mark(int right, int down);
    void fetch();
    void paint_legend(QPainter& painter) const;

    Playback& playback_;
    std::optional<ShownValues> values_;
    /// Its kind, plane and range are those to show. The rest is what was last asked for.
    PictureSpec requested_;
    TensorGridLayout grid_;
    std::int64_t element_ = 0;
    std::optional<Camera> camera_;
    QImage picture_;
    QRectF picture_cells_;
    QPointF last_pointer_;
    bool dragged_ = false;
};

}  // namespace graphstep
