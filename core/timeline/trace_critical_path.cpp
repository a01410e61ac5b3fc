#include "core/timeline/trace_critical_path.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/timeline/gpu_links.h"

namespace graphstep {
namespace {

/// Work starts within about this long of the last thing that it needs.
constexpr std::int64_t dispatch_latency_ns = 20'000;

class PathWalker {
public:
    PathWalker(Timeline& timeline, SectionId section)
        : timeline_(timeline), work_rows_(timeline.rows_in(section, Layer::work)) {
        for (const ArrowKind kind : {ArrowKind::launch, ArrowKind::wait}) {
            for (const Arrow& arrow : timeline.arrows.at(static_cast<int>(kind))) {
                causes_.emplace_back(arrow.to, arrow.from);
                if (const SliceRef call = kind == ArrowKind::launch ? arrow.from : arrow.to; on_host(call)) {
                    host_steps_.push_back(call);
                }
            }
        }
        std::ranges::sort(causes_);
        std::ranges::sort(host_steps_, {}, [this](SliceRef at) { return order_of(at); });
    }

    std::string walk() {
        SliceRef at = last_ended(timeline_, work_rows_, timeline_.sections[section_of_work()].duration_ns);
        const std::int64_t end = time_of(at).end_ns();
        std::int64_t reached = end;
        std::int64_t on_gpu = 0;
        std::int64_t on_the_host = 0;
        // Clocks that disagree could lead in a circle.
        for (; at.row != no_id && timeline_[at].critical == 0 && time_of(at).start_ns >= 0;
             at = on_host(at) ? before_call(at) : before_work(at)) {
            timeline_.rows[at.row].content.mark_critical(at.index);
            const bool blocked = on_host(at) && cause_of(at, false).row != no_id;
            const std::int64_t start =
                std::min(blocked ? time_of(at).end_ns() : time_of(at).start_ns, reached);
            if (on_host(at)) {
                on_the_host += reached - start;
            } else {
                on_gpu += std::max<std::int64_t>(std::min(time_of(at).end_ns(), reached) - start, 0);
            }
            reached = start;
        }
        const double whole = std::max(static_cast<double>(end - reached), 1.0);
        return fmt::format(
            "{}, of which {:.0f}% is GPU work and {:.0f}% on the host; inferred from the times",
            duration_text(whole), 100 * static_cast<double>(on_gpu) / whole,
            100 * static_cast<double>(on_the_host) / whole);
    }

private:
    SectionId section_of_work() const { return timeline_.lane_of(work_rows_.front()).section; }
    Interval time_of(SliceRef at) const { return timeline_[at].time; }
    bool on_host(SliceRef at) const { return timeline_.rows[at.row].layer == Layer::calls; }
    std::pair<std::int64_t, SliceRef> order_of(SliceRef at) const { return {time_of(at).end_ns(), at}; }

    /// Of the arrows into a slice from the host, or from the GPU, the source that ends last.
    SliceRef cause_of(SliceRef at, bool from_host) const {
        SliceRef last;
        for (const auto& [to, from] :
             std::ranges::equal_range(causes_, at, {}, &std::pair<SliceRef, SliceRef>::first)) {
            last = on_host(from) == from_host && (last.row == no_id || order_of(from) > order_of(last))
                       ? from
                       : last;
        }
        return last;
    }

    /// The launch of a graph holds up its first node.
    SliceRef launch_of(SliceRef at) const {
        return cause_of(starting_with(timeline_, at, Layer::graphs), true);
    }

    SliceRef before_work(SliceRef at) const {
        const std::int64_t start = time_of(at).start_ns;
        SliceRef last;
        std::int64_t last_ns = std::numeric_limits<std::int64_t>::min() / 2;
        const auto consider = [&](SliceRef cause) {
            if (cause.row != no_id && cause != at && std::min(time_of(cause).end_ns(), start) > last_ns) {
                last = cause;
                last_ns = std::min(time_of(cause).end_ns(), start);
            }
        };
        consider(at.index > 0 ? SliceRef{at.row, at.index - 1} : SliceRef());
        for (const RowId row : timeline_.lane_of(at.row).rows) {
            if (row != at.row && timeline_.rows[row].layer == Layer::work) {
                consider(last_ended(timeline_, std::array{row}, time_of(at).end_ns() - 1));
            }
        }
        consider(cause_of(at, false));
        // A call that blocks until its copy is done began long before, and did not hold it up.
        if (const SliceRef launch = launch_of(at);
            launch.row != no_id && (timeline_[launch].critical == 0 &&
                                    (cause_of(launch, false) != at || time_of(launch).start_ns > last_ns))) {
            consider(launch);
        }
        // Most traces do not record waits between streams.
        if (last_ns < start - dispatch_latency_ns) {
            if (const SliceRef other = last_ended(timeline_, work_rows_, start - 1);
                other.row != no_id && time_of(other).end_ns() >= start - dispatch_latency_ns) {
                consider(other);
            }
        }
        return last;
    }

    /// The host's threads count as one, since they hand work to each other unseen.
    SliceRef before_call(SliceRef at) const {
        if (const SliceRef work = cause_of(at, false); work.row != no_id && timeline_[work].critical == 0 &&
                                                       time_of(work).end_ns() > time_of(at).start_ns) {
            return work;
        }
        const auto next = std::ranges::lower_bound(host_steps_, order_of(at), {},
                                                   [this](SliceRef step) { return order_of(step); });
        return next == host_steps_.begin() ? SliceRef() : *(next - 1);
    }

    Timeline& timeline_;
    std::vector<RowId> work_rows_;
    /// The ends of arrows, and their starts.
    std::vector<std::pair<SliceRef, SliceRef>> causes_;
    /// The calls that launched or waited, by their ends.
    std::vector<SliceRef> host_steps_;
};

}  // namespace

void mark_critical_path(Timeline& timeline, SectionId section) {
    const std::vector<RowId> rows = timeline.rows_in(section, Layer::work);
    if (!rows.empty() && is_gpu_work(timeline.labels.kind(timeline.slices(rows.front()).front().label))) {
        timeline.sections[section].critical_path = PathWalker(timeline, section).walk();
    }
}

}  // namespace graphstep
