#include "core/rules/run_rules.h"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include "core/base/text.h"
#include "core/rules/registry.h"

namespace graphstep {

std::optional<Finding> evaluate_run(const RunOutcome& outcome) {
    if (!outcome.startup_problem.empty()) {
        return finding_of("not-recorded", "The engine cannot run: " + outcome.startup_problem);
    }
    if (outcome.lacks_module()) {
        return finding_of(
            "no-such-module",
            fmt::format("The program called no module whose class or path is {}.", outcome.module),
            outcome.near_names.empty()
                ? "It called none at all. Calls of forward() itself, and calls inside a capture, do not "
                  "count."
                : fmt::format("The nearest names are {}.", fmt::join(outcome.near_names, ", ")));
    }
    if (!outcome.has_left_nothing) {
        return std::nullopt;
    }
    if (outcome.has_ranks) {
        return finding_of("no-capture",
                          "No rank called a module that has parameters, so none has a step to capture.",
                          "Nothing, if it has no model: the ranks' collectives were compared all the same.");
    }
    if (outcome.has_imported_torch) {
        return finding_of("no-capture", "The program made no CUDA graph capture.",
                          "To see whether one of its modules could be captured, give --module NAME.");
    }
    return finding_of(
        "no-capture", "Nothing was captured, since graphstep saw no Python import PyTorch.",
        "graphstep loads into Python through PYTHONPATH. Run it without -I, -E and -S, and add to "
        "PYTHONPATH instead of replacing it.");
}

Finding unsaved_capture_finding(std::string_view why) {
    return finding_of("not-recorded",
                      fmt::format("graphstep could not save a capture or a finding: {}", why));
}

Finding deleted_capture_finding() {
    Finding finding = finding_of(
        "not-recorded", "The program deleted a capture along with the output folder. Its findings are kept.");
    finding.severity = Severity::note;
    return finding;
}

Finding folded_norms_finding(int norms) {
    Finding finding = finding_of("not-checked",
                                 fmt::format("{} folded into convolutions after the check, so the results "
                                             "differ from the model's by rounding.",
                                             count_text(norms, "batch norm was", "batch norms were")),
                                 "Give graphstep diff this capture and one prepared without folding.");
    finding.severity = Severity::note;
    return finding;
}

Finding cut_off_finding(std::string_view why) {
    return finding_of("not-recorded", fmt::format("The report ends here, because {}.", why),
                      "The host stops a program that has lost its link. Run it again.");
}

}  // namespace graphstep
