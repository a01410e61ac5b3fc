#pragma once

#include <array>
#include <map>
#include <memory>

#include "core/timeline/counter_values.h"
#include "core/timeline/slice_row.h"
#include "core/trace/gpu_report.h"

namespace graphstep {

/// Indexes into the tables of one `Timeline`.
using SectionId = std::int32_t;
using LaneId = std::int32_t;
using RowId = std::int32_t;

/// A lane's rows come in this order.
enum class Layer : std::uint8_t {
    nest,    ///< slices that hold others: annotations, modules, a thread's ops
    graphs,  ///< each spans the work of one graph launch
    work,    ///< what keeps a stream busy; a further row takes what overlaps
    calls,   ///< into the GPU's runtime, or what a stream waits for
    marks,   ///< instants, or a counter's values
};
inline constexpr int layers = static_cast<int>(Layer::marks) + 1;

struct LaneRow {
    LaneId lane = no_id;
    Layer layer = Layer::nest;
    /// Its place within its layer.
    int depth = 0;
    SliceRow content;
};

enum class LaneKind : std::uint8_t {
    host,
    python,
    stream,
    syncs,
    idle,
    bookkeeping,
    collectives,
    arrivals,
    counter
};

struct Lane {
    SectionId section = 0;
    std::string name;
    LaneKind kind = LaneKind::host;
    /// As a trace numbers them.
    std::int64_t device = 0;
    std::int64_t stream = no_id;
    std::vector<RowId> rows;
    /// For a counter, the value of each slice of its one row.
    CounterValues values;
};

/// Lanes that share a clock: all of a trace, or one way of running a capture.
struct Section {
    /// Empty for a trace.
    std::string name;
    /// How its times were obtained.
    std::string method;
    std::int64_t duration_ns = 0;
    /// What its critical path is, if it has one.
    std::string critical_path;
    /// In the order to show them in.
    std::vector<LaneId> lanes;
};

struct SliceRef {
    RowId row = no_id;
    std::uint32_t index = 0;
    auto operator<=>(const SliceRef&) const = default;
};

enum class ArrowKind { launch, wait, flow };
inline constexpr std::array arrow_kinds{ArrowKind::launch, ArrowKind::wait, ArrowKind::flow};
std::string_view name_of(ArrowKind kind);

struct Arrow {
    std::int64_t to_ns = 0;
    SliceRef from;
    SliceRef to;
    std::int64_t from_ns = 0;
};

/// What a slice of a capture stands for: the ops from the first up to but excluding the end.
struct SliceOrigin {
    OpId first_op = no_id;
    OpId end_op = no_id;
    KernelId node = no_id;
};

/// Where a rank's timeline lies among those of its job.
struct StackPlace {
    /// The time of its own at which the job's is 0.
    std::int64_t zero_ns = 0;
    /// For its heading: "late by 31.8 ms, waits 0 ns".
    std::string rank_lateness;
    bool is_straggler = false;
};

/// Slices on lanes, from a capture or a trace. Once finished it never changes, so any thread may read it.
struct Timeline {
    std::string title;
    /// Device and versions.
    std::string caption;
    /// What the file called time 0. Kineto adds `base_ns` to that for the time of day.
    std::int64_t origin_ns = 0;
    std::int64_t base_ns = 0;
    std::int64_t duration_ns = 0;
    Labels labels;
    std::vector<Section> sections;
    std::vector<Lane> lanes;
    std::vector<LaneRow> rows;
    /// By kind, in the order of their arrival.
    std::array<std::vector<Arrow>, arrow_kinds.size()> arrows;
    std::vector<SliceOrigin> origins;
    /// By reason, how many of a file's events are not shown.
    std::map<std::string, std::int64_t> skipped;
    std::vector<std::string> warnings;
    /// Set if it was opened as one of a job's ranks.
    std::optional<StackPlace> stacked;
    /// `no_id` and 0 where the file does not say.
    int rank = no_id;
    int world_size = 0;

    std::span<const Slice> slices(RowId row) const { return rows[row].content.slices(); }
    const Slice& operator[](SliceRef at) const { return slices(at.row)[at.index]; }
    const Lane& lane_of(RowId row) const { return lanes[rows[row].lane]; }
    /// Null for a slice of a trace, and for one that stands for no op.
    const SliceOrigin* origin_of(const Slice& slice) const {
        return origins.empty() || slice.tag == 0 ? nullptr : &origins[slice.tag - 1];
    }
    /// Without the folders of a capture's target, which a figure should not give away.
    std::string short_title() const { return title.substr(title.rfind('/') + 1); }
    const std::string& heading_of(SectionId section) const {
        return sections[section].name.empty() ? title : sections[section].name;
    }
    /// A section's rows of one layer.
    std::vector<RowId> rows_in(SectionId section, Layer layer) const;
    std::vector<RowId> work_rows_of(LaneId lane) const;

    /// Calls `visit(SliceRef, const Slice&)` row by row.
    template <typename Visit>
    void for_each_slice(std::span<const RowId> chosen, const Visit& visit) const {
        for (const RowId row : chosen) {
            const std::span<const Slice> all = slices(row);
            for (std::uint32_t index = 0; index < all.size(); ++index) {
                visit(SliceRef{row, index}, all[index]);
            }
        }
    }
};

inline bool touches(Interval left, Interval right) {
    return left.start_ns <= right.end_ns() && left.end_ns() >= right.start_ns;
}

using TimelinePtr = std::shared_ptr<const Timeline>;

}  // namespace graphstep
