#pragma once

#include "core/export/export_job.h"
#include "views/export/figure.h"

namespace graphstep {

/// Markers, lanes, the axis, a legend and a caption. Throws `InputError`.
Figure timeline_figure(const ExportJob& job);

}  // namespace graphstep
