#pragma once

#include "core/analysis/streams/stream_analysis.h"
#include "core/timeline/timeline.h"

namespace graphstep {

/// Fills one section of a capture's timeline.
class SectionBuilder {
public:
    SectionBuilder(Timeline& timeline, const Capture& capture, const StreamAnalysis& analysis,
                   Section section);

    /// Made on first use. `stream` is `no_id` for the host's.
    LaneId lane(int stream, const char* host_name = "ops");
    /// Like `lane`, but a collective goes on the collectives' lane.
    LaneId lane_for(OpId op, int stream);
    Slice slice(Interval time, const Label& label, SliceOrigin origin = {});
    /// Named after the op, unless the label has a name. Its kind is the op's, unless it is a launch.
    Slice op_slice(Interval time, OpId op, Label label = {}, KernelId node = no_id);
    void add(LaneId lane, Layer layer, const Slice& slice);
    /// Adds the rows, and the arrows: from launches, and wherever a task needs one on another stream.
    void finish();

private:
    bool is_collective_op(OpId op) const;
    void link_waits();
    void link_launches();

    Timeline& timeline_;
    const Capture& capture_;
    const StreamAnalysis& analysis_;
    SectionId section_;
    std::map<int, LaneId> lanes_;
    LaneId collectives_ = no_id;
    std::map<std::pair<LaneId, Layer>, std::vector<Slice>> slices_;
    /// By op, the first and the last slice of its work.
    std::vector<std::pair<SliceRef, SliceRef>> work_of_;
};

}  // namespace graphstep
