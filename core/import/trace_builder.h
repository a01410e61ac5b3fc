#pragma once

#include <limits>

#include "core/import/text_source.h"
#include "core/timeline/gpu_links.h"

namespace graphstep {

/// Collects a trace's slices in any order and at the file's own times, and makes a timeline of them.
class TraceBuilder {
public:
    static constexpr std::int64_t most_slices = 200'000'000;
    /// The part of the progress that is reading; the rest is arranging.
    static constexpr double reading_share = 0.9;

    /// Both must outlive it.
    TraceBuilder(Timeline& timeline, const ImportProgress& progress)
        : timeline_(timeline), progress_(progress) {}

    /// These two throw `InputError` past the limit.
    void add(LaneId lane, Layer layer, const Slice& slice);
    void add_sample(LaneId counter, std::int64_t ns, double value);
    void add_wait(const TracedEventWait& wait) { waits_.push_back(wait); }

    /// Makes the trace cover this time.
    void reach(Interval time) {
        first_ns_ = std::min(first_ns_, time.start_ns);
        last_ns_ = std::max(last_ns_, time.end_ns());
    }
    bool is_empty() const { return first_ns_ > last_ns_; }
    std::int64_t first_ns() const { return first_ns_; }
    std::int64_t last_ns() const { return last_ns_; }

    /// Gives the lanes their rows, with time 0 at the first slice.
    void place_slices();
    /// Comes last. It links work to its launches. `method` is for the sections that have none.
    void finish(const std::string& method);

private:
    struct PendingLane {
        std::array<std::vector<Slice>, layers> slices;
        std::vector<std::pair<std::int64_t, double>> samples;
    };

    PendingLane& room_for_one_more(LaneId lane);
    void turn_samples_into_slices(LaneId lane);

    Timeline& timeline_;
    const ImportProgress& progress_;
    std::vector<PendingLane> pending_;
    std::vector<TracedEventWait> waits_;
    std::int64_t slices_ = 0;
    std::int64_t first_ns_ = std::numeric_limits<std::int64_t>::max();
    std::int64_t last_ns_ = std::numeric_limits<std::int64_t>::min();
};

}  // namespace graphstep
