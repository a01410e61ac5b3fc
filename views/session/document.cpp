#include "views/session/document.h"

#include <malloc.h>

#include "core/log/capture_file.h"

namespace graphstep {

namespace {

DocumentPtr completed(Document given, std::optional<int> stream_cap) {
    const auto document = std::make_shared<Document>(std::move(given));
    document->file = std::filesystem::absolute(document->file);
    document->outline = build_outline(document->capture);
    document->graph = build_graph_outline(document->symbols(), document->run(), document->outline);
    // That has freed many small blocks, whose pages glibc would keep beside the large tables that follow.
    ::malloc_trim(0);
    document->imitated = ImitatedValues(document->capture);
    document->variables = std::make_shared<Variables>(document->symbols(), document->run());
    document->memory = memory_profile(document->run());
    document->tasks = std::make_shared<TaskView>(document->capture, document->outline, document->graph,
                                                 stream_cap.value_or(document->capture.options.streams));
    ::malloc_trim(0);
    return document;
}

}  // namespace

DocumentPtr Document::load(const std::filesystem::path& path, std::shared_ptr<TemporaryFolder> scratch) {
    Capture capture = CaptureReader(path).read();
    // Unlike their ops, the runs share no times, and the window shows only the main run's.
    for (int run = 0; run < std::ssize(capture.runs); ++run) {
        if (run != capture.main_run) {
            capture.runs[run].times = {};
        }
    }
    return completed({path, std::move(scratch), std::make_shared<const Capture>(std::move(capture))}, {});
}

DocumentPtr Document::of_capture(const std::filesystem::path& path, std::shared_ptr<const Capture> capture,
                                 std::optional<int> stream_cap) {
    return completed({path, {}, std::move(capture)}, stream_cap);
}

DocumentPtr Document::of_dump(const std::filesystem::path& path, std::shared_ptr<const DumpCapture> dump,
                              std::optional<int> stream_cap) {
    std::shared_ptr<const Capture> capture(dump, &dump->capture);
    return completed({path, {}, std::move(capture), std::move(dump)}, stream_cap);
}

const Finding* Document::problem_in(const OutlineNode& node) const {
    const auto found = std::ranges::find_if(capture.findings, [&](const Finding& finding) {
        return node.kernel == no_id && finding.severity != Severity::note &&
               finding.run == capture.main_run && finding.op >= node.first_op && finding.op < node.end_op;
    });
    return found == capture.findings.end() ? nullptr : &*found;
}

}  // namespace graphstep
