#include "tests/fuzz/targets/product_uses.h"

#include "core/analysis/graph_outline.h"
#include "core/analysis/group_edges.h"
#include "core/export/graph_text.h"
#include "core/export/rank_report.h"
#include "core/export/timeline_csv.h"
#include "core/export/trace_report.h"
#include "core/timeline/search.h"
#include "tests/fuzz/targets/fuzz_target.h"

namespace graphstep {

void use_graph(const Capture& capture, const Outline& outline, const StreamAnalysis& analysis, bool of_dump) {
    group_edges(capture, build_graph_outline(capture.symbols, capture.main(), outline).outline, analysis);
    reversed(analysis.reduced);
    graph_json(capture, analysis, of_dump);
    graph_dot(capture, analysis, of_dump);
}

void use_timeline(const TimelinePtr& timeline) {
    const Arrangement figure({timeline}, {.pack = true}, Medium::figure);
    const Arrangement screen({timeline}, {}, Medium::screen);
    range_table(screen, screen.extent());
    stream_table(*timeline);
    for (const Pick pick : find_slices(screen, "l").picks) {
        neighbours_of(*timeline, pick.slice);
        parent_of(*timeline, pick.slice);
    }
    const TextSink drop = [](std::string_view /*text*/) {};
    write_chrome_trace(screen, {}, drop);
    write_timeline_csv(figure, {}, drop);
}

void use_as_ranks(const std::string& first, const std::string& second) {
    unless_refused([&] {
        const TraceOptions options;
        const std::vector<OpenedFile> ranks =
            stack_ranks(find_job_files({first, second}, options.progress), options);
        stack_text(*ranks.front().stack);
        stack_json(*ranks.front().stack);
        Arrangement({ranks.front().timeline, ranks.back().timeline}, {}, Medium::screen).extent();
    });
}

}  // namespace graphstep
