// Finds the steps of a trace: the turns of a training or decoding loop.
#pragma once

#include "core/timeline/timeline.h"

namespace graphstep {

struct TraceSteps {
    /// GPU work belongs to the step that launched it, however much later it ran.
    struct LaunchedSlice {
        std::int64_t ns = 0;
        const Slice* slice = nullptr;
    };
    struct Step {
        /// Into `slices`, up to but excluding the end.
        std::size_t first = 0;
        std::size_t end = 0;
        std::int64_t duration_ns = 0;
    };

    /// "ProfilerStep", "its graph launches"
    std::string found_by;
    /// In the order of their launches.
    std::vector<LaunchedSlice> slices;
    /// In order, without those that the trace cuts off.
    std::vector<Step> steps;
    /// All of them, and what lies between and around them. It leaves out what was launched before the trace
    /// began, and the steps that are cut off.
    Step whole;
};

/// Divides the slices of `rows`, which are of one section. docs/traces.md says how.
TraceSteps find_steps(const Timeline& timeline, SectionId section, std::span<const RowId> rows);

}  // namespace graphstep
