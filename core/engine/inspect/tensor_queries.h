#pragma once

#include "core/engine/replay/replayer.h"
#include "core/protocol/tensor_messages.h"

namespace graphstep {

/// The queried values, from a replay that is at the query's position. Throws `InputError` if there are none.
at::Tensor select_values(const Replayer& replayer, const TensorQuery& query);

TensorStatistics statistics_of(const at::Tensor& values);
Cells cells_of(const at::Tensor& values, CellWindow window);

}  // namespace graphstep
