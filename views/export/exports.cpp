#include "views/export/exports.h"

#include "core/base/files.h"
#include "core/export/html_report.h"
#include "core/export/replaceable.h"
#include "views/export/table_figure.h"
#include "views/export/timeline_figure.h"
#include "views/graph/graph_export.h"

namespace graphstep {
namespace {

constexpr int report_graph_boxes = 60;

DocumentPtr document_of(const ExportJob& job) {
    const OpenedFile& opened_file = job.opened_files.front();
    return opened_file.dump ? Document::of_dump(opened_file.file, opened_file.dump, job.streams)
                            : Document::of_capture(opened_file.file, opened_file.capture, job.streams);
}

bool has_slices(const OpenedFile& opened_file) {
    return opened_file.timeline && !opened_file.timeline->rows.empty();
}

ReportPictures report_pictures(const ExportJob& job) {
    const OpenedFile& first = job.opened_files.front();
    ReportPictures pictures;
    if (first.kind() != FileKind::trace && !first.stack) {
        const DocumentPtr document = document_of(job);
        const bool has_problems = document->problem_in(Outline::root) != nullptr;
        if (!document->tasks->analysis.graph.tasks.empty()) {
            pictures.graph = graph_picture(
                scene_for_export(document, -1, has_problems ? Coloring::finding : Coloring::stream,
                                 report_graph_boxes),
                ".svg");
        }
    }
    if (first.stack ? std::ranges::any_of(job.opened_files, has_slices) : has_slices(first)) {
        pictures.timeline = timeline_figure(job).svg().toStdString();
    }
    return pictures;
}

}  // namespace

Figure figure_of(const ExportJob& job, ExportView view) {
    return view == ExportView::diff ? table_figure(job.required_diff_table(), job.settings)
                                    : timeline_figure(job);
}

void write_export(const ExportJob& job, ExportView view, const std::filesystem::path& output,
                  GraphChoices graph) {
    const std::string format = format_of(view, output);
    job.require_other_than_input(output);
    require_replaceable_by_export(output);
    if (!needs_window_program(view, format)) {
        job.write_data(view, output);
    } else if (view == ExportView::report) {
        write_file(output, html_report(job, report_pictures(job)));
    } else if (view == ExportView::graph) {
        export_graph(scene_for_export(document_of(job), graph.depth, graph.coloring), output);
    } else {
        const Figure figure = figure_of(job, view);
        write_file(output, (format == ".svg"   ? figure.svg()
                            : format == ".pdf" ? figure.pdf()
                                               : figure.png(job.settings.dpi))
                               .toStdString());
    }
}

}  // namespace graphstep
