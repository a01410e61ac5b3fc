#pragma once

#include "views/timeline/slice_painter.h"

namespace graphstep {

/// Where a row's line begins on the painter, or nothing if it is not shown.
using RowTop = std::function<std::optional<double>(int file, RowId row)>;

QPen arrow_pen(const TimelineLook& look, ArrowKind kind);
/// Cut off at the ends of the scale. False if one of its ends is on a row that is not shown.
bool paint_arrow(QPainter& painter, const BandLayout& layout, const TimeScale& scale, const RowTop& top_of,
                 int file, const Arrow& arrow, const QPen& pen);
/// A straight one with a head.
void paint_arrow(QPainter& painter, const QLineF& line, const QPen& pen, double head);

/// The arrows that arrive in view. A kind of which there are too many to tell apart is left out, but the few
/// launches of graphs stay.
void paint_arrows(QPainter& painter, const BandLayout& layout, const TimeScale& scale, const RowTop& top_of,
                  PaintTally& tally);

}  // namespace graphstep
