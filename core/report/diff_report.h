#pragma once

#include <optional>
#include <string>

#include "core/analysis/diff/run_diff.h"
#include "core/analysis/tolerance.h"
#include "core/trace/json.h"

namespace graphstep {

/// What `graphstep diff` found. The JSON fields are a public interface.
struct DiffReport {
    std::string left_name;
    std::string right_name;
    RunDiff diff;
    std::optional<ValueComparison> values;
    /// Why there are no `values`.
    std::string values_skipped;
    Tolerance tolerance;
    /// The user gave the tolerance, so an output beyond it is a difference even if it is rounding.
    bool tolerance_binds = false;
    /// The kept replays that the sides name, or 0.
    std::int64_t left_replay = 0;
    std::int64_t right_replay = 0;

    bool different() const;
    Json json() const;
    std::string text() const;
};

/// Empty if the two runs' values can be compared by replaying them, else the reason why not.
std::string why_values_cannot_be_compared(const RunDiff& diff, bool are_other_replays = false);

}  // namespace graphstep
