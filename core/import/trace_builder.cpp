#include "core/import/trace_builder.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/timeline/assembly.h"
#include "core/timeline/trace_critical_path.h"

namespace graphstep {

TraceBuilder::PendingLane& TraceBuilder::room_for_one_more(LaneId lane) {
    if (++slices_ > most_slices) {
        throw InputError("{} has more than the limit of {}", timeline_.title,
                         count_text(most_slices, "slice"));
    }
    pending_.resize(timeline_.lanes.size());
    return pending_[lane];
}

void TraceBuilder::add(LaneId lane, Layer layer, const Slice& slice) {
    room_for_one_more(lane).slices.at(static_cast<int>(layer)).push_back(slice);
}

void TraceBuilder::add_sample(LaneId counter, std::int64_t ns, double value) {
    room_for_one_more(counter).samples.emplace_back(ns, value);
    reach({ns, 0});
}

// A value holds until the next. Of several at one time, the last counts.
void TraceBuilder::turn_samples_into_slices(LaneId lane) {
    std::vector<std::pair<std::int64_t, double>> samples = std::move(pending_[lane].samples);
    std::ranges::stable_sort(samples, {}, &std::pair<std::int64_t, double>::first);
    const LabelId label = timeline_.labels.add({SliceKind::counter, timeline_.lanes[lane].name});
    std::vector<double> values;
    for (std::size_t index = 0; index < samples.size(); ++index) {
        const auto [ns, value] = samples[index];
        const bool is_last = index + 1 == samples.size();
        if (const std::int64_t end = is_last ? last_ns_ : samples[index + 1].first; is_last || end > ns) {
            pending_[lane].slices.at(static_cast<int>(Layer::marks)).push_back({{ns, end - ns}, label});
            values.push_back(value);
        }
    }
    timeline_.lanes[lane].values = CounterValues(std::move(values));
}

void TraceBuilder::place_slices() {
    if (is_empty()) {
        first_ns_ = last_ns_ = 0;
        timeline_.warnings.emplace_back("there are no slices to show");
    }
    timeline_.origin_ns = first_ns_;
    for (LaneId lane = 0; lane < std::ssize(pending_); ++lane) {
        progress_(reading_share + 0.05 * lane / static_cast<double>(pending_.size()));
        if (!pending_[lane].samples.empty()) {
            turn_samples_into_slices(lane);
        }
        for (int layer = 0; layer < layers; ++layer) {
            std::vector<Slice>& slices = pending_[lane].slices.at(layer);
            std::int64_t& duration = timeline_.sections[timeline_.lanes[lane].section].duration_ns;
            for (Slice& slice : slices) {
                slice.time.start_ns -= first_ns_;
                duration = timeline_.lanes[lane].kind == LaneKind::bookkeeping
                               ? duration
                               : std::max(duration, slice.time.end_ns());
            }
            add_rows(timeline_, lane, static_cast<Layer>(layer), std::move(slices));
        }
    }
}

void TraceBuilder::finish(const std::string& method) {
    const auto section_of = [&](const TracedEventWait& wait) {
        return timeline_.lanes[wait.awaited].section;
    };
    std::ranges::stable_sort(waits_, {}, section_of);
    for (SectionId id = 0; id < std::ssize(timeline_.sections); ++id) {
        link_gpu_work(timeline_, id, std::ranges::equal_range(waits_, id, {}, section_of));
        progress_(0.97);
        mark_critical_path(timeline_, id);
        if (timeline_.sections[id].method.empty()) {
            timeline_.sections[id].method = method;
        }
    }
    progress_(0.99);
    finish_timeline(timeline_);
}

}  // namespace graphstep
