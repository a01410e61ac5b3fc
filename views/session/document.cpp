#include "views/session/document.h"

#include "core/analysis/capture_timeline.h"
#include "core/io/capture_file.h"

namespace graphstep {

DocumentPtr Document::load(const std::filesystem::path& path, std::shared_ptr<TemporaryFolder> scratch) {
    auto document = std::make_shared<Document>();
    document->capture = CaptureReader(path).read();
    document->file = std::filesystem::absolute(path);
    document->scratch = std::move(scratch);
    document->outline = build_outline(document->symbols(), document->run());
    document->edges = group_edges(document->run(), document->outline);
    document->timeline = capture_timeline(document->capture, document->capture.main_run, document->outline);
    return document;
}

const Finding* Document::problem_in(NodeId node) const {
    const auto found = std::ranges::find_if(capture.findings, [&](const Finding& finding) {
        return finding.severity != Severity::note && finding.run == capture.main_run &&
               finding.op >= outline[node].first_op && finding.op < outline[node].end_op;
    });
    return found == capture.findings.end() ? nullptr : &*found;
}

}  // namespace graphstep
