#include "core/timeline/chrome_trace.h"

#include <spdlog/fmt/fmt.h>

#include <queue>

#include <algorithm>
#include <unordered_map>

#include "core/base/text.h"
#include "core/timeline/gpu_links.h"
#include "core/trace/json.h"

namespace graphstep {
namespace {

std::string_view category_of(const Label& label) {
    const SliceKind kind = label.kind == SliceKind::graph_launch ? SliceKind::launch : label.kind;
    const auto ours =
        std::ranges::find(capture_categories, kind, &std::pair<std::string_view, SliceKind>::second);
    return label.category.empty() && ours != capture_categories.end() ? ours->first : label.category;
}

/// From the name to the open end of the arguments.
std::string label_fields(const Label& label) {
    std::string text =
        fmt::format(R"("name":{},"cat":{},"args":{{)", json_text(label.name), json_text(category_of(label)));
    for (const auto& [key, value] : arguments_of(label)) {
        const std::string quoted_key = fmt::format("\"{}\"", key);
        const Json parsed = Json::parse(value, nullptr, false);
        text += fmt::format("{}:{},", Json::accept(quoted_key) ? quoted_key : json_text(key),
                            parsed.is_discarded() ? json_text(value) : json_text(parsed));
    }
    return text;
}

class TraceWriter {
public:
    TraceWriter(const Arrangement& arrangement, std::optional<Interval> range, const TextSink& write)
        : arrangement_(arrangement), range_(range), write_(write) {}

    void write_all() {
        const bool alone = arrangement_.files.size() == 1 && arrangement_.zero_of(0) == 0;
        Json about = Json::object();
        std::string environment;
        for (const TimelinePtr& timeline : arrangement_.files) {
            environment += environment.find(timeline->caption) != std::string::npos
                               ? ""
                               : (environment.empty() ? "" : " ") + timeline->caption;
        }
        for (const Band& band : arrangement_.bands) {
            if (band.is_heading() && !band.hidden) {
                about[band.name] = arrangement_.timeline_of(band).sections[band.section].method;
            }
        }
        about["environment"] = environment;
        const std::int64_t base = alone ? arrangement_.files.front()->base_ns : 0;
        write_(fmt::format(R"({{"displayTimeUnit":"ns",{}{}"otherData":{},"traceEvents":[)",
                           base == 0 ? "" : fmt::format(R"("baseTimeNanoseconds":{},)", base), rank_field(),
                           json_text(about)));
        for (file_ = 0; file_ < std::ssize(arrangement_.files); ++file_) {
            // One file keeps its own times, unless it was aligned. Several share a scale, on which Perfetto
            // wants nothing below 0.
            shift_ns_ = alone ? timeline().origin_ns : lead_ns() - arrangement_.zero_of(file_);
            write_file_events();
        }
        write_("\n]}\n");
    }

private:
    const Timeline& timeline() const { return *arrangement_.files[file_]; }

    /// As the profiler writes it.
    std::string rank_field() const {
        if (arrangement_.files.size() != 1 || timeline().rank == no_id) {
            return "";
        }
        Json job{{"rank", timeline().rank}};
        if (timeline().world_size > 0) {
            job["world_size"] = timeline().world_size;
        }
        return fmt::format(R"("distributedInfo":{},)", json_text(job));
    }

    std::int64_t lead_ns() const {
        std::int64_t lead = 0;
        for (int file = 0; file < std::ssize(arrangement_.files); ++file) {
            for (const LaneRow& row : arrangement_.files[file]->rows) {
                lead =
                    std::max(lead, arrangement_.zero_of(file) - row.content.slices().front().time.start_ns);
            }
        }
        return lead;
    }

    void write_event(const std::string& fields) {
        write_(fmt::format("{}\n{{\"pid\":{},{}}}", std::exchange(separator_, ","), file_ + 1, fields));
    }

    void write_metadata(const char* name, int thread, const Json& arguments) {
        write_event(
            fmt::format(R"("tid":{},"ph":"M","name":"{}","args":{})", thread, name, json_text(arguments)));
    }

    void write_file_events() {
        write_metadata("process_name", 0, {{"name", timeline().title}});
        for (const Marker& marker : std::span(arrangement_.choices.markers)
                                        .first(file_ == 0 ? arrangement_.choices.markers.size() : 0)) {
            write_event(
                fmt::format(R"({},"ph":"i","s":"g","cat":"marker","name":{},"args":{{"duration_us":{}}})",
                            place_fields(0, marker.time.start_ns + arrangement_.zero_of(0)),
                            json_text(marker.label), microseconds_text(marker.time.duration_ns)));
        }
        fields_.clear();
        thread_of_.assign(timeline().rows.size(), {});
        const Band* heading = nullptr;
        for (const Band& band : arrangement_.bands) {
            heading = band.is_heading() ? &band : heading;
            if (band.file == file_ && !band.is_heading() && !band.hidden &&
                timeline().lanes[band.lane].kind != LaneKind::idle &&
                timeline().lanes[band.lane].kind != LaneKind::arrivals) {
                timeline().lanes[band.lane].kind == LaneKind::counter ? write_counter(band)
                                                                      : write_lane(*heading, band);
            }
        }
        for (const ArrowKind kind : arrow_kinds) {
            for (const Arrow& arrow : timeline().arrows.at(static_cast<int>(kind))) {
                write_flow(kind, arrow);
            }
        }
    }

    int add_thread(const Band& heading, const Band& band, bool is_further) {
        const Lane& lane = timeline().lanes[band.lane];
        const Section& section = timeline().sections[band.section];
        const bool of_capture = !section.name.empty();
        const bool is_whole =
            section.lanes.size() <= 2 && lane.kind == LaneKind::host && !timeline().origins.empty();
        const std::string name = !of_capture ? band.name
                                 : is_whole  ? heading.name
                                             : heading.name + ", " + band.name;
        write_metadata(
            "thread_name", ++threads_,
            {{"name", name + (is_further ? ", overlapping" : "")},
             {"graphstep_section", heading.key},
             {"graphstep_heading", of_capture || arrangement_.files.size() > 1 ? heading.name : ""},
             {"graphstep_method", section.method},
             {"graphstep_lane", band.name},
             {"graphstep_kind", lane_kind_names.at(static_cast<int>(lane.kind))},
             {"device", lane.device},
             {"stream", lane.stream}});
        write_metadata("thread_sort_index", threads_, {{"sort_index", threads_}});
        return threads_;
    }

    bool is_wanted(Interval time) const {
        return !range_ || touches({time.start_ns - arrangement_.zero_of(file_), time.duration_ns}, *range_);
    }

    void write_counter(const Band& band) {
        const Lane& lane = timeline().lanes[band.lane];
        const std::span<const Slice> samples = timeline().slices(lane.rows.front());
        for (std::size_t index = 0; index < samples.size(); ++index) {
            if (is_wanted(samples[index].time)) {
                write_event(fmt::format(R"({},"ph":"C","name":{},"args":{{"value":{}}})",
                                        place_fields(0, samples[index].time.start_ns), json_text(band.name),
                                        lane.values[index]));
            }
        }
    }

    void write_lane(const Band& heading, const Band& band) {
        const auto later = [&](SliceRef left, SliceRef right) {
            const auto order = [&](SliceRef at) {
                const LaneRow& row = timeline().rows[at.row];
                return std::tuple(timeline()[at].time.start_ns, -timeline()[at].time.duration_ns, row.layer,
                                  row.depth);
            };
            return order(left) > order(right);
        };
        std::priority_queue<SliceRef, std::vector<SliceRef>, decltype(later)> next(later);
        for (const RowId row : timeline().lanes[band.lane].rows) {
            if (timeline().rows[row].layer != Layer::graphs) {
                thread_of_[row].resize(timeline().slices(row).size());
                next.push({row, 0});
            }
        }
        // By thread, its number and the ends of the slices that are open on it.
        std::vector<std::pair<int, std::vector<std::int64_t>>> stacks;
        while (!next.empty()) {
            const SliceRef at = next.top();
            next.pop();
            if (at.index + 1 < timeline().slices(at.row).size()) {
                next.push({at.row, at.index + 1});
            }
            const Interval time = timeline()[at].time;
            if (!is_wanted(time)) {
                continue;
            }
            auto stack = stacks.begin();
            for (; stack != stacks.end(); ++stack) {
                std::vector<std::int64_t>& ends = stack->second;
                while (!ends.empty() && ends.back() <= time.start_ns) {
                    ends.pop_back();
                }
                if (ends.empty() || ends.back() >= time.end_ns()) {
                    break;
                }
            }
            if (stack == stacks.end()) {
                stack = stacks.insert(stack, {add_thread(heading, band, !stacks.empty()), {}});
            }
            stack->second.push_back(time.end_ns());
            thread_of_[at.row][at.index] = stack->first;
            write_slice(at, stack->first);
        }
    }

    std::string place_fields(int thread, std::int64_t ns) const {
        return fmt::format(R"("tid":{},"ts":{})", thread, microseconds_text(ns + shift_ns_));
    }

    void write_slice(SliceRef at, int thread) {
        const Slice& slice = timeline()[at];
        const Label label = timeline().labels[slice.label];
        const auto [cached, is_new] = fields_.try_emplace(slice.label);
        if (is_new) {
            cached->second = label_fields(label);
        }
        std::string fields = cached->second;
        if (const SliceOrigin* origin = timeline().origin_of(slice);
            origin != nullptr && label.kind != SliceKind::module) {
            fields += fmt::format(R"("op":{},)", origin->first_op);
            fields += origin->node == no_id ? "" : fmt::format(R"("node":{},)", origin->node);
        } else if (origin == nullptr && slice.tag != 0) {
            fields += fmt::format(R"("correlation":{},)", slice.tag);
        }
        if (const Lane& lane = timeline().lane_of(at.row); is_gpu_work(label.kind)) {
            fields += fmt::format(R"("device":{},"stream":{},)", lane.device, lane.stream);
        }
        fields.resize(fields.size() - (fields.ends_with(',') ? 1 : 0));
        fields += '}';
        const std::string start = place_fields(thread, slice.time.start_ns);
        if (label.kind == SliceKind::async) {
            write_event(fmt::format(R"({},"ph":"b","id":{},{})", start, ++links_, fields));
            write_event(fmt::format(R"({},"ph":"e","id":{},{})", place_fields(thread, slice.time.end_ns()),
                                    links_, fields));
        } else if (label.kind == SliceKind::instant || label.kind == SliceKind::unfinished) {
            write_event(fmt::format(R"({},"ph":{},{})", start,
                                    label.kind == SliceKind::instant ? R"("i","s":"t")" : R"("B")", fields));
        } else {
            write_event(fmt::format(R"({},"ph":"X","dur":{},{})", start,
                                    microseconds_text(slice.time.duration_ns), fields));
        }
    }

    /// The span of a graph is not exported, so its arrow goes to its first node.
    SliceRef exported_end(SliceRef at) const {
        return timeline().rows[at.row].layer == Layer::graphs ? starting_with(timeline(), at, Layer::work)
                                                              : at;
    }

    void write_flow(ArrowKind kind, const Arrow& arrow) {
        const auto thread_of = [&](SliceRef at) {
            return thread_of_[at.row].empty() ? 0 : thread_of_[at.row][at.index];
        };
        const SliceRef to = exported_end(arrow.to);
        if (thread_of(arrow.from) == 0 || thread_of(to) == 0) {
            return;
        }
        // Under the profiler's own category, a reader knows that the correlation ids say the same.
        const bool is_correlated =
            kind == ArrowKind::launch && timeline().origins.empty() && timeline()[to].tag != 0;
        const std::string fields = fmt::format(R"("id":{},"name":"{}","cat":"{}","args":{{}})", ++links_,
                                               name_of(kind), is_correlated ? "ac2g" : name_of(kind));
        const Interval source = timeline()[arrow.from].time;
        const Interval target = timeline()[to].time;
        // A flow cannot run backwards, and a call that waits may have begun before the work did.
        const std::int64_t arrival = std::clamp(source.start_ns, target.start_ns, target.end_ns());
        write_event(
            fmt::format(R"({},"ph":"s",{})", place_fields(thread_of(arrow.from), source.start_ns), fields));
        write_event(fmt::format(R"({},"ph":"f","bp":"e",{})", place_fields(thread_of(to), arrival), fields));
    }

    const Arrangement& arrangement_;
    std::optional<Interval> range_;
    const TextSink& write_;
    const char* separator_ = "";
    int file_ = 0;
    std::int64_t shift_ns_ = 0;
    int threads_ = 0;
    std::int64_t links_ = 0;
    std::unordered_map<LabelId, std::string> fields_;
    /// By row and slice, the thread that it was written on, or 0.
    std::vector<std::vector<int>> thread_of_;
};

}  // namespace

void write_chrome_trace(const Arrangement& arrangement, std::optional<Interval> range,
                        const TextSink& write) {
    TraceWriter(arrangement, range, write).write_all();
}

std::string microseconds_text(std::int64_t ns) {
    return shifted_decimal(ns, 3);
}

}  // namespace graphstep
