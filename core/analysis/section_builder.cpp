#include "core/analysis/section_builder.h"

#include <spdlog/fmt/ranges.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/timeline/assembly.h"
#include "core/trace/collective.h"
#include "core/trace/describe.h"
#include "core/trace/json.h"

namespace graphstep {
namespace {

void append_exchange(std::string& arguments, const Capture& capture, const Collective& collective) {
    if (capture.environment.job.peers == Peers::imitated) {
        append_argument(arguments, {"values", json_text("made up, since the other ranks are imitated")});
    }
    const std::vector<TensorId>& tensors = collective.inputs.empty() ? collective.outputs : collective.inputs;
    if (!tensors.empty()) {
        const std::string first = tensor_text(capture.main().tensors[tensors.front()]);
        append_argument(arguments,
                        {"tensors", json_text(tensors.size() == 1 ? first
                                                                  : fmt::format("{} and {} more", first,
                                                                                tensors.size() - 1))});
    }
    append_argument(arguments,
                    {"group", json_text(fmt::format("{}, of {}", collective.group,
                                                    count_text(collective.ranks.size(), "rank")))});
    if (collective.peer != no_id) {
        append_argument(arguments,
                        {collective.is_point_to_point() ? "peer" : "root", std::to_string(collective.peer)});
    }
}

}  // namespace

SectionBuilder::SectionBuilder(Timeline& timeline, const Capture& capture, const StreamAnalysis& analysis,
                               Section section)
    : timeline_(timeline),
      capture_(capture),
      analysis_(analysis),
      section_(static_cast<SectionId>(timeline.sections.size())) {
    timeline.sections.push_back(std::move(section));
    // The first origins are the ops themselves, which all sections share.
    for (auto op = static_cast<OpId>(timeline.origins.size()); op < std::ssize(capture.main().ops); ++op) {
        timeline.origins.push_back({op, op + 1});
    }
}

LaneId SectionBuilder::lane(int stream, const char* host_name) {
    const auto [entry, is_new] = lanes_.try_emplace(stream);
    if (is_new) {
        entry->second = add_lane(
            timeline_, stream == no_id
                           ? Lane{section_, host_name}
                           : Lane{section_, "stream " + std::to_string(stream), LaneKind::stream, 0, stream});
    }
    return entry->second;
}

bool SectionBuilder::is_collective_op(OpId op) const {
    const TaskId task = analysis_.graph.task_of_op[op];
    return task != no_id && analysis_.graph.tasks[task].is_collective;
}

LaneId SectionBuilder::lane_for(OpId op, int stream) {
    if (!is_collective_op(op)) {
        return lane(stream);
    }
    if (collectives_ == no_id) {
        const bool is_made_up = capture_.environment.job.peers == Peers::imitated;
        collectives_ = add_lane(timeline_, {section_, is_made_up ? "collectives, made up" : "collectives",
                                            LaneKind::collectives});
    }
    return collectives_;
}

Slice SectionBuilder::slice(Interval time, const Label& label, SliceOrigin origin) {
    // A file may claim any time.
    constexpr std::int64_t longest_ns = 1'000'000'000'000'000;
    Slice made{{std::clamp<std::int64_t>(time.start_ns, 0, longest_ns),
                std::clamp<std::int64_t>(time.duration_ns, 0, longest_ns)},
               timeline_.labels.add(label)};
    if (origin.first_op != no_id && origin.end_op == origin.first_op + 1 && origin.node == no_id) {
        made.tag = origin.first_op + 1;
    } else if (origin.first_op != no_id) {
        timeline_.origins.push_back(origin);
        made.tag = timeline_.origins.size();
    }
    return made;
}

Slice SectionBuilder::op_slice(Interval time, OpId id, Label label, KernelId node) {
    const Op& op = capture_.main().ops[id];
    std::string arguments;
    append_argument(arguments,
                    {"module", json_text(module_path(capture_.symbols, capture_.main(), op.call))});
    const std::optional<Collective> collective = collective_of(capture_.symbols, op);
    if (collective) {
        label.title = label.name.empty() ? std::string_view(collective->kind) : label.title;
        append_exchange(arguments, capture_, *collective);
    }
    label.arguments = arguments;
    label.name = label.name.empty() ? op_name(capture_.symbols, op) : label.name;
    const bool is_launch = label.kind == SliceKind::launch || label.kind == SliceKind::graph_launch;
    if (!is_launch) {
        label.kind = op.kind != OpKind::work ? SliceKind::view
                     : is_collective_op(id)  ? SliceKind::exchange
                     : op.backward           ? SliceKind::backward
                                             : SliceKind::forward;
    }
    Slice made = slice(time, label, {id, id + 1, node});
    const TaskId task = analysis_.graph.task_of_op[id];
    made.critical = !is_launch && std::ranges::binary_search(analysis_.critical.tasks, task) ? 1 : 0;
    return made;
}

void SectionBuilder::add(LaneId lane, Layer layer, const Slice& slice) {
    slices_[{lane, layer}].push_back(slice);
    Section& section = timeline_.sections[section_];
    section.duration_ns = std::max(section.duration_ns, slice.time.end_ns());
    if (slice.critical != 0 && section.critical_path.empty()) {
        section.critical_path = fmt::format("the longest chain of dependent ops, with {:.0f}% of the work",
                                            100 / analysis_.best_speedup());
    }
}

void SectionBuilder::finish() {
    for (auto& [place, slices] : slices_) {
        add_rows(timeline_, place.first, place.second, std::move(slices));
    }
    std::ranges::sort(timeline_.sections[section_].lanes, {}, [&](LaneId lane) {
        return std::pair(lane == collectives_, timeline_.lanes[lane].stream);
    });
    work_of_.resize(capture_.main().ops.size());
    timeline_.for_each_slice(timeline_.rows_in(section_, Layer::work), [&](SliceRef at, const Slice& slice) {
        if (const SliceOrigin* origin = timeline_.origin_of(slice)) {
            auto& [first, last] = work_of_[origin->first_op];
            first = first.row == no_id || slice.time.start_ns < timeline_[first].time.start_ns ? at : first;
            last = last.row == no_id || slice.time.end_ns() >= timeline_[last].time.end_ns() ? at : last;
        }
    });
    link_waits();
    link_launches();
}

void SectionBuilder::link_waits() {
    const std::vector<Task>& tasks = analysis_.graph.tasks;
    for (std::size_t task = 0; task < tasks.size(); ++task) {
        const SliceRef to = work_of_[tasks[task].op].first;
        for (const TaskId need : analysis_.reduced[task]) {
            if (const SliceRef from = work_of_[tasks[need].op].second;
                from.row != no_id && to.row != no_id &&
                timeline_.rows[from.row].lane != timeline_.rows[to.row].lane) {
                add_arrow(timeline_, ArrowKind::wait, from, to);
            }
        }
    }
}

void SectionBuilder::link_launches() {
    // An op's launches and its kernels come in the same order.
    std::multimap<OpId, SliceRef> launches;
    SliceRef graph_launch;
    timeline_.for_each_slice(timeline_.rows_in(section_, Layer::calls), [&](SliceRef at, const Slice& slice) {
        if (timeline_.labels.kind(slice.label) == SliceKind::graph_launch) {
            graph_launch = at;
        } else if (const SliceOrigin* origin = timeline_.origin_of(slice)) {
            launches.emplace(origin->first_op, at);
        }
    });
    timeline_.for_each_slice(timeline_.rows_in(section_, Layer::work), [&](SliceRef at, const Slice& slice) {
        const SliceOrigin* origin = timeline_.origin_of(slice);
        const auto launch = origin == nullptr ? launches.end() : launches.lower_bound(origin->first_op);
        if (launch != launches.end() && launch->first == origin->first_op) {
            add_arrow(timeline_, ArrowKind::launch, launch->second, at);
            launches.erase(launch);
        }
    });
    timeline_.for_each_slice(timeline_.rows_in(section_, Layer::graphs),
                             [&](SliceRef at, const Slice& /*slice*/) {
                                 if (graph_launch.row != no_id) {
                                     add_arrow(timeline_, ArrowKind::launch, graph_launch, at);
                                 }
                             });
}

}  // namespace graphstep
