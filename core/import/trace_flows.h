#pragma once

#include <deque>

#include "core/import/trace_lanes.h"

namespace graphstep {

/// Collects a trace's flow events, and turns them into arrows once its slices have their rows.
class TraceFlows {
public:
    /// `thread` must last until `link`.
    void take(const TraceEvent& event, const TraceLanes::Thread& thread, std::int64_t ns);
    void link(Timeline& timeline);

private:
    struct Step {
        std::uint64_t chain;
        std::int64_t ns;
        const TraceLanes::Thread* thread;
        ArrowKind kind;
        /// s, t or f, and n for an f that means the next slice.
        char phase;
    };

    /// The innermost slice at the step, or the next to begin.
    static SliceRef slice_at(const Timeline& timeline, const Step& step);

    std::deque<Step> steps_;
};

}  // namespace graphstep
