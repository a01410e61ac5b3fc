#include "views/session/document.h"

#include "core/io/capture_file.h"

namespace graphstep {

DocumentPtr Document::load(const std::filesystem::path& path, std::shared_ptr<TemporaryFolder> scratch,
                           std::optional<int> stream_cap) {
    auto document = std::make_shared<Document>();
    document->capture = CaptureReader(path).read();
    document->file = std::filesystem::absolute(path);
    document->scratch = std::move(scratch);
    document->outline = build_outline(document->capture);
    document->graph = build_graph_outline(document->symbols(), document->run(), document->outline);
    document->memory = memory_profile(document->run());
    document->tasks = std::make_shared<TaskView>(document->capture, document->outline, document->graph,
                                                 stream_cap.value_or(document->capture.options.streams));
    return document;
}

const Finding* Document::problem_in(const OutlineNode& node) const {
    const auto found = std::ranges::find_if(capture.findings, [&](const Finding& finding) {
        return node.kernel == no_id && finding.severity != Severity::note &&
               finding.run == capture.main_run && finding.op >= node.first_op && finding.op < node.end_op;
    });
    return found == capture.findings.end() ? nullptr : &*found;
}

}  // namespace graphstep
