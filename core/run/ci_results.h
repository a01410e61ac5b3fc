#pragma once

#include "core/acceptance/acceptance.h"

namespace graphstep {

/// What `check` and `run` have in common for CI.
struct CiOptions {
    AcceptanceOptions acceptance;
    std::string sarif;
    bool shows_accepted = false;
};

/// Accepts the findings of one check or run, and gives its exit status. All failures are `InputError`s.
class CiResults {
public:
    /// Bad options are refused here, before the work begins. `found_by` is as `Acceptance` takes it.
    CiResults(CiOptions options, std::string found_by);

    Acceptance& acceptance() { return acceptance_; }
    bool shows_accepted() const { return options_.shows_accepted; }
    /// Writes the SARIF file and the baseline, and tells of accepted findings and of stale comments and
    /// entries. `acceptance` has been applied to the findings. `folder` is where the program ran.
    int finish(std::span<const Finding> findings, bool has_failed, const std::filesystem::path& folder);

private:
    CiOptions options_;
    Acceptance acceptance_;
};

}  // namespace graphstep
