#pragma once

#include "core/timeline/activity.h"
#include "core/timeline/arrangement.h"

namespace graphstep {

/// One name on both sides. A side that lacks it has a count of 0.
struct KernelChange {
    Label label;
    NameTotal left;
    NameTotal right;

    std::int64_t change_ns() const { return right.total_ns - left.total_ns; }
};

struct StepSummary {
    /// "ProfilerStep", or empty if no steps were found.
    std::string found_by;
    std::int64_t count = 0;
    /// The mean time that a compared step lasts.
    double duration_ns = 0;
    /// What lies outside the compared steps.
    NameTotal left_out;
};

/// Two traces by what they ran: kernels, copies and fills or, if neither has any, all slices.
struct KernelDiff {
    /// Of the lanes that are shown of two files, which must outlive it, within a stretch of shown time.
    /// Without one, and if both have steps, it takes the same number of steps of each.
    explicit KernelDiff(const Arrangement& both, std::optional<Interval> range = {},
                        std::array<int, 2> files = {0, 1}, bool by_steps = true);

    bool time_differs(const KernelChange& change) const;
    /// How many names differ so.
    std::int64_t changed_counts() const;
    std::int64_t changed_times() const;
    bool different() const { return changed_counts() + changed_times() > 0; }

    const Timeline& left;
    const Timeline& right;
    bool of_gpu_work;
    /// The largest change of time first.
    std::vector<KernelChange> changes;
    NameTotal left_all;
    NameTotal right_all;
    /// How many steps of each side the totals are of, or 0 if they are not of steps.
    std::int64_t compared_steps = 0;
    /// Of the left and the right side.
    std::array<StepSummary, 2> steps;
    /// No two runs take quite the same time. A name's total differs if it changes by more than this part of
    /// the larger, and by more than this long, which starts as 1% of the longer side's time.
    double least_share = 0.1;
    double least_ns = 0;
};

}  // namespace graphstep
