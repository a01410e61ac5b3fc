#include "core/analysis/finding_changes.h"

#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

struct Key {
    std::string rule;
    std::string file;
    std::string function;
    std::string code;
    int line = 0;
};

Key key_of(const Capture& capture, const Finding& finding) {
    const Frame* place = user_frame(finding.stack);
    if (place == nullptr) {
        return {finding.rule};
    }
    return {finding.rule, place->file, place->function,
            std::string(trimmed(source_line(capture, place->file, place->line))), place->line};
}

}  // namespace

FindingChanges compare_findings(const Capture& earlier, const Capture& later) {
    FindingChanges changes{std::vector<bool>(later.findings.size())};
    std::vector<bool> matched(earlier.findings.size());
    for (const bool by_text : {true, false}) {
        for (std::size_t before = 0; before < earlier.findings.size(); ++before) {
            const Key then = key_of(earlier, earlier.findings[before]);
            for (std::size_t after = 0; after < later.findings.size() && !matched[before]; ++after) {
                const Key now = key_of(later, later.findings[after]);
                if (!changes.remains[after] && now.rule == then.rule && now.file == then.file &&
                    now.function == then.function &&
                    (by_text ? now.code == then.code : now.line == then.line)) {
                    matched[before] = changes.remains[after] = true;
                }
            }
        }
    }
    for (std::size_t before = 0; before < earlier.findings.size(); ++before) {
        const Finding& finding = earlier.findings[before];
        const bool was_failure = earlier.verdict == Verdict::failed && before == 0;
        if (!matched[before] && finding.severity != Severity::note &&
            (later.verdict != Verdict::failed || was_failure)) {
            changes.fixed.push_back(finding);
        }
    }
    return changes;
}

}  // namespace graphstep
