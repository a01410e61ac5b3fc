#include "core/run/test_findings.h"

#include "core/report/check_report.h"

namespace graphstep {

void TestFindings::expect(const Json& message) {
    for (const std::string id : message.at("captures")) {
        failed_captures_.insert(id);
    }
    for (const Json& frame : message.at("frames")) {
        failed_lines_.emplace(message.at("test"), frame.at(0), frame.at(1));
    }
}

void TestFindings::mark_expected(std::vector<Finding>& findings, const std::string& id) const {
    for (Finding& finding : findings) {
        const Frame* const place = user_frame(finding.stack);
        if (finding.severity == Severity::error &&
            (failed_captures_.contains(id) ||
             (place != nullptr && failed_lines_.contains({finding.test, place->file, place->line})))) {
            finding.accepted = "expected";
        }
    }
}

Json TestFindings::take_new(const RunReport& report, const std::string& test, const UnsavedSource& sources) {
    Json reply = Json::array();
    const auto add = [&](const std::vector<Finding>& findings, const ReportedCapture& capture) {
        const std::string file = capture.file;
        for (const Finding& finding : findings) {
            if (finding.test != test || !finding.accepted.empty() ||
                !given_.insert(file + json_text(finding)).second) {
                continue;
            }
            Capture holder{.options = {.folder = report.folder}, .findings = {finding}};
            add_source_excerpts(holder, sources);
            reply.emplace_back(finding_json(finding))
                .update({{"capture", file},
                         {"is_kept",
                          std::ranges::count(capture.kept_replays, finding.replay, &KeptReplay::number) > 0},
                         {"text", findings_text(holder)}});
        }
    };
    for (const ReportedCapture& capture : report.captures) {
        add(capture.findings, capture);
    }
    add(report.findings, {});
    return reply;
}

}  // namespace graphstep
