#include "core/protocol/tensor_messages.h"

#include <cmath>

namespace graphstep {

std::int64_t TensorStatistics::elements() const {
    return Tensor{.sizes = sizes}.element_count();
}

double TensorStatistics::magnitude() const {
    return std::isnan(minimum) ? 0 : std::max(std::abs(minimum), std::abs(maximum));
}

GRAPHSTEP_DEFINE_JSON(ReplayPosition, replay, position)
GRAPHSTEP_DEFINE_JSON(HeldTensor, replay, position, tensor, slice)
GRAPHSTEP_DEFINE_JSON(TensorQuery, replay, position, tensor, slice, side, kernel, axes, held)
GRAPHSTEP_DEFINE_JSON(TensorStatistics, sizes, minimum, maximum, mean, deviation, nans, infinities, zeros,
                      worst, worst_text, whole)
GRAPHSTEP_DEFINE_JSON(CellWindow, first_row, rows, first_column, columns)
GRAPHSTEP_DEFINE_JSON(Cells, window, texts)
GRAPHSTEP_DEFINE_JSON(PictureSpec, kind, plane, window, row_step, column_step, range, offset, channels)
GRAPHSTEP_DEFINE_JSON(Histogram, low, high, counts)
GRAPHSTEP_DEFINE_JSON(ElementWrite, replay, op, is_edit, view, index, before, after, passed_over)
GRAPHSTEP_DEFINE_JSON(ElementHistory, writes, initial, interruption)

}  // namespace graphstep
