#pragma once

#include <set>
#include <span>

#include "core/acceptance/baseline.h"
#include "core/acceptance/ignore_comments.h"
#include "core/trace/capture.h"

namespace graphstep {

struct AcceptanceOptions {
    std::vector<std::string> ignored_rules;
    std::string baseline;
    /// The baseline then accepts every finding, and need not exist yet.
    bool updates_baseline = false;
};

/// Decides which findings the user has accepted: by a comment, by their rule, or in a baseline. That changes
/// an exit status, and never a verdict.
class Acceptance {
public:
    /// `found_by` names the check or the program, so that several can share a baseline. Throws `InputError`.
    Acceptance(AcceptanceOptions options, std::string found_by);

    /// For code that is in no file, such as a notebook's cell.
    void add_source(const std::string& file, std::string_view text);
    /// Sets `Finding::accepted`. It may be given the same findings again.
    void apply(Capture& capture);
    /// A sentence for each comment or entry that has accepted nothing.
    std::vector<std::string> stale() const;
    /// Throws `InputError`.
    void update_baseline();

private:
    const PythonSource& source_of(const Capture& capture, const std::string& file);
    bool has_comment(const Capture& capture, const Finding& finding);
    bool is_in_baseline(const Capture& capture, const Finding& finding);
    bool is_code_gone(const BaselineKey& key) const;

    AcceptanceOptions options_;
    std::string found_by_;
    std::filesystem::path baseline_folder_;
    Baseline baseline_;
    /// The lines that each entry has accepted.
    std::map<BaselineKey, std::set<int>> matched_;
    std::map<std::string, PythonSource> sources_;
    /// The file, line and rule of each comment that has accepted a finding.
    std::set<std::tuple<std::string, int, std::string>> used_comments_;
};

/// What the exit status is by: the verdict over the findings that are not accepted.
Verdict verdict_after_acceptance(std::span<const Finding> findings, bool has_failed);

}  // namespace graphstep
