#pragma once

#include <set>

#include "core/import/nsight_tables.h"
#include "core/timeline/timeline.h"

namespace graphstep {

/// The lanes of an Nsight export. Each process is a section, since correlation ids repeat across processes.
/// An id is a `globalPid` or a `globalTid`, or 0 where the file has none. Past the limits, it throws
/// `InputError`.
class NsightLanes {
public:
    explicit NsightLanes(Timeline& timeline) : timeline_(timeline) {}

    SectionId section_of(std::int64_t id);
    LaneId thread_lane(std::int64_t id);
    /// For ranges that may end on another thread.
    LaneId ranges_lane(std::int64_t id);
    /// Without a device, it takes the one that the stream, or else its process, is already known on.
    LaneId stream_lane(std::int64_t id, std::optional<std::int64_t> device, std::int64_t stream);
    LaneId syncs_lane(std::int64_t id);
    LaneId counter_lane(const std::string& name);
    void name_thread(std::int64_t id, std::string_view name) { thread_names_[id] = name; }

    /// Names the lanes, puts them in order, leaves out those without rows, and writes the caption.
    void finish(NsightTables& tables);

private:
    /// The section, the kind, the device and then the thread or stream.
    using Key = std::tuple<SectionId, LaneKind, std::int64_t, std::int64_t>;

    LaneId lane_for(const Key& key);
    std::int64_t device_of(SectionId section, std::int64_t stream) const;
    std::string name_of(const Key& key, bool has_many_devices) const;

    Timeline& timeline_;
    /// By process.
    std::map<std::int64_t, SectionId> sections_;
    std::map<Key, LaneId> lanes_;
    std::map<std::pair<SectionId, std::int64_t>, std::int64_t> device_of_stream_;
    std::map<std::int64_t, std::string> thread_names_;
};

}  // namespace graphstep
