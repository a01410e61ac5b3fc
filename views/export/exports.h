#pragma once

#include "core/export/export_job.h"
#include "views/export/figure.h"
#include "views/graph/graph_scene.h"

// The one way from a job to a file, for the dialog and the command. Both throw `InputError`.
namespace graphstep {

/// Of the diff, or else of the timeline.
Figure figure_of(const ExportJob& job, ExportView view);

struct GraphChoices {
    /// Negative opens as much as stays readable.
    int depth = -1;
    Coloring coloring = Coloring::stream;
};

void write_export(const ExportJob& job, ExportView view, const std::filesystem::path& output,
                  GraphChoices graph = {});

}  // namespace graphstep
