#include "core/protocol/tensor_messages.h"

namespace graphstep {

GRAPHSTEP_DEFINE_JSON(TensorQuery, position, tensor, slice)
GRAPHSTEP_DEFINE_JSON(TensorStatistics, sizes, minimum, maximum, mean, deviation, nans, infinities, zeros)
GRAPHSTEP_DEFINE_JSON(CellWindow, first_row, rows, first_column, columns)
GRAPHSTEP_DEFINE_JSON(Cells, window, texts)

}  // namespace graphstep
