#pragma once

#include "core/export/export_job.h"
#include "core/run/run_report.h"

// Pages that need no other file, and run no script.
namespace graphstep {

/// Pictures as SVG, which the window's program draws. One that does not apply is empty.
struct ReportPictures {
    std::string graph;
    std::string timeline;
};

std::string html_report(const ExportJob& job, const ReportPictures& pictures);
/// For a run that has no capture to show.
std::string run_html_report(const RunReport& report);
std::string table_html(const Table& table);
/// `body` is markup, and `title` is text.
std::string html_page(std::string_view title, std::string_view body);

}  // namespace graphstep
