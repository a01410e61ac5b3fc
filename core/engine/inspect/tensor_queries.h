#pragma once

#include "core/engine/inspect/elements.h"
#include "core/engine/values/progress.h"
#include "core/protocol/tensor_messages.h"

namespace graphstep {

TensorStatistics statistics_of(const Values& values, const ReportProgress& progress);
/// Whole numbers in a short range get a bin each.
Histogram histogram_of(const Values& values, const ReportProgress& progress);
Cells cells_of(const Values& values, CellWindow window);
std::string picture_of(const Values& values, const PictureSpec& request, const ReportProgress& progress);

}  // namespace graphstep
