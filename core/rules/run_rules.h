#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/trace/finding.h"

// The findings about a whole `graphstep run`, which no one process can make, and about what became of a
// capture.
namespace graphstep {

/// What the program's processes have said of themselves.
struct RunOutcome {
    /// `--module`, or empty.
    std::string module;
    bool has_imported_torch = false;
    /// Why the engine could not run in one of them.
    std::string startup_problem;
    bool has_matched_module = false;
    /// The names that `--module` could have been given.
    std::vector<std::string> near_names;
    bool has_ranks = false;
    /// The program succeeded, and left no capture and no finding.
    bool has_left_nothing = false;

    bool lacks_module() const { return !module.empty() && has_imported_torch && !has_matched_module; }
};

std::optional<Finding> evaluate_run(const RunOutcome& outcome);

Finding unsaved_capture_finding(std::string_view why);
Finding deleted_capture_finding();
/// For the capture of a prepared model whose batch norms were folded.
Finding folded_norms_finding(int norms);
/// For a run on a host whose link was lost.
Finding cut_off_finding(std::string_view why);

}  // namespace graphstep
