#include "core/rules/run_rules.h"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "core/base/text.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

Finding missing_calls_finding(const std::string& kind, const ChosenCalls& chosen) {
    const std::string rule = "no-such-" + kind;
    if (chosen.skipped > 0) {
        return finding_of(
            rule,
            fmt::format("--skip passed over all {} of {}.", count_text(chosen.skipped, "call"), chosen.name),
            "Give a smaller --skip, or let the program run for longer.");
    }
    return finding_of(
        rule,
        fmt::format("The program called no {} {}.",
                    kind == "module" ? "module whose class or path is" : "function named", chosen.name),
        !chosen.near_names.empty()
            ? fmt::format("The nearest names are {}.{}", fmt::join(chosen.near_names, ", "),
                          kind == "module" ? " For a module that is used through another method, such as "
                                             "training_step, give --function CLASS.METHOD."
                                           : "")
        : kind == "module"
            ? "It called none at all. Calls of forward() itself, and calls inside a capture, do not count."
            : "Calls inside a capture or a backward pass do not count, nor do generators.");
}

Finding no_capture_finding(const RunOutcome& outcome) {
    if (outcome.has_ranks) {
        return finding_of("no-capture",
                          "No rank called a module that has parameters, so none has a step to capture.",
                          "Nothing, if it has no model: the ranks' collectives were compared all the same.");
    }
    if (!outcome.has_imported_torch) {
        return finding_of(
            "no-capture", "Nothing was captured, since graphstep saw no Python import PyTorch.",
            "graphstep loads into Python through PYTHONPATH. Run it without -I, -E and -S, and add to "
            "PYTHONPATH instead of replacing it.");
    }
    Finding finding = finding_of(
        "no-capture", "The program made no CUDA graph capture.",
        outcome.repeated.empty()
            ? "To see whether a part of it could be captured, give --module NAME or --function NAME."
            : "To see whether one of its repeated steps or modules could be captured, run the command beside "
              "it.");
    std::vector<std::pair<std::string, std::int64_t>> repeated(outcome.repeated.begin(),
                                                               outcome.repeated.end());
    std::ranges::stable_sort(repeated, std::greater(), [](const auto& entry) { return entry.second; });
    for (const auto& [option, calls] : repeated) {
        const std::size_t space = option.find(' ');
        finding.consequences.push_back(
            {fmt::format("{}: graphstep run {} {} -- {}", count_text(calls, "call"), option.substr(0, space),
                         shell_word(option.substr(space + 1)),
                         fmt::join(outcome.command | std::views::transform(shell_word), " "))});
    }
    return finding;
}

}  // namespace

std::vector<Finding> evaluate_run(const RunOutcome& outcome) {
    if (!outcome.startup_problem.empty()) {
        return {finding_of("not-recorded", "The engine cannot run: " + outcome.startup_problem)};
    }
    std::vector<Finding> findings;
    for (const auto& [kind, chosen] :
         {std::pair("module", &outcome.module), std::pair("function", &outcome.function)}) {
        if (outcome.has_imported_torch && chosen->is_missing()) {
            findings.push_back(missing_calls_finding(kind, *chosen));
        }
    }
    if (findings.empty() && outcome.has_left_nothing) {
        findings.push_back(no_capture_finding(outcome));
    }
    return findings;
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
