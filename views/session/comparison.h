#pragma once

#include <optional>

#include "core/analysis/diff/run_diff.h"
#include "views/session/document.h"

namespace graphstep {

/// The shown run against another run of the same capture, or against another capture.
struct Comparison {
    /// Slow for large runs. Without `other_run`, takes the first retrace that differs, else any other run.
    static std::shared_ptr<const Comparison> make(DocumentPtr shown, DocumentPtr other,
                                                  std::optional<int> other_run);

    DocumentPtr shown;
    DocumentPtr other;
    RunDiff diff;

    bool within_capture() const { return shown == other; }
    std::string other_name() const;
    /// The op of the shown run at which a hunk is marked, or `no_id` if the run has none.
    OpId anchor(const Hunk& hunk) const;
    /// The first difference that touches these ops of the shown run, or null.
    const Hunk* change_in(OpRange ops) const;
};

using ComparisonPtr = std::shared_ptr<const Comparison>;

}  // namespace graphstep
