// The words around and on a heat map: indices along its sides, on its tiles, and its legend.
#pragma once

#include <QPainter>

#include "core/debugger/tensor_grid_layout.h"
#include "views/session/inspection.h"

namespace graphstep {

/// What the indices along the top and the left of a plane need.
QMarginsF index_margins(const QFontMetrics& metrics, const ShownValues& values);

/// `to_screen` maps cells into `area`, around which the indices go.
void paint_indices(QPainter& painter, const ShownValues& values, const TensorGridLayout& grid,
                   const QTransform& to_screen, const QRectF& area);

/// Each tile that has room gets its index along the axes that are not shown.
void paint_tile_names(QPainter& painter, const ShownValues& values, const TensorGridLayout& grid,
                      const QTransform& to_screen, const QRectF& area);

void paint_color_legend(QPainter& painter, const QRect& line, const PictureSpec& picture, bool has_negatives);

}  // namespace graphstep
