#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/trace/finding.h"

// The findings about a whole `graphstep run`, which no one process can make, and about what became of a
// capture.
namespace graphstep {

/// What `--module` or `--function` names.
struct ChosenCalls {
    /// Empty if the option was not given.
    std::string name;
    bool is_matched = false;
    /// The names that it could have been given.
    std::vector<std::string> near_names;
    /// The calls that `--skip` has passed over.
    std::int64_t skipped = 0;

    bool is_missing() const { return !name.empty() && !is_matched; }
};

/// What the program's processes have said of themselves.
struct RunOutcome {
    std::vector<std::string> command;
    ChosenCalls module;
    ChosenCalls function;
    bool has_imported_torch = false;
    /// Why the engine could not run in one of them.
    std::string startup_problem;
    bool has_ranks = false;
    /// The program succeeded, and left no capture and no finding.
    bool has_left_nothing = false;
    /// By the option that would check it, as in "--module Net", how often something was called.
    std::map<std::string, std::int64_t> repeated;

    ChosenCalls& choice(const std::string& kind) { return kind == "module" ? module : function; }
    bool lacks_chosen_calls() const {
        return has_imported_torch && (module.is_missing() || function.is_missing());
    }
};

std::vector<Finding> evaluate_run(const RunOutcome& outcome);

Finding unsaved_capture_finding(std::string_view why);
Finding deleted_capture_finding();
/// For the capture of a prepared model whose batch norms were folded.
Finding folded_norms_finding(int norms);
/// For a run on a host whose link was lost.
Finding cut_off_finding(std::string_view why);

}  // namespace graphstep
