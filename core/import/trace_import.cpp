#include "core/import/trace_import.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/import/nsight_import.h"
#include "core/import/trace_builder.h"
#include "core/import/trace_flows.h"
#include "core/import/trace_vocabulary.h"

namespace graphstep {
namespace {

/// Arguments may take this much, and then a few bytes for each further slice.
constexpr std::int64_t free_argument_bytes = 32'000'000;
constexpr std::int64_t argument_bytes_a_slice = 8;
constexpr std::size_t longest_argument = 2000;
/// CUPTI gives time 0 to work whose time it lost. In a trace that begins before this, 0 is a time like any
/// other.
constexpr std::int64_t earliest_real_start_ns = 100'000'000'000;
/// As the duration of an edge, it marks an end.
constexpr std::int64_t duration_of_an_end = -1;

std::uint32_t correlation_of(std::string_view text) {
    return static_cast<std::uint32_t>(whole_number(text).value_or(0));
}

class TraceImporter {
public:
    TraceImporter(const std::filesystem::path& path, const TraceOptions& options)
        : options_(options),
          source_(path),
          timeline_{title_of_file(path)},
          lanes_(timeline_),
          builder_(timeline_, options.progress) {}

    Timeline import() && {
        const TraceHeader header = read_events(
            source_, [&](double fraction) { options_.progress(TraceBuilder::reading_share * fraction); },
            [this](const TraceEvent& event) { take(event); });
        if (untimed_ > 0 && (builder_.is_empty() || builder_.first_ns() < earliest_real_start_ns)) {
            untimed_ = 0;
            builder_.reach({0, 0});
        }
        for (LaneId lane = 0; lane < std::ssize(edges_); ++lane) {
            pair_edges(lane);
        }
        pair_async_edges();
        if (builder_.is_empty()) {
            require_events(header);
        }
        builder_.place_slices();
        const bool from_pytorch = header.fields.contains("schemaVersion") || saw_pytorch_;
        lanes_.finish(from_pytorch);
        flows_.link(timeline_);
        builder_.finish(from_pytorch ? "measured by the PyTorch profiler" : "as the trace gives them");
        describe(header);
        return std::move(timeline_);
    }

private:
    struct AsyncEdge {
        std::uint64_t chain;
        std::int64_t ns;
        LaneId lane;
        LabelId label;
        bool begins;
    };

    void take(const TraceEvent& event) {
        const char phase = event.phase.size() == 1 ? event.phase.front() : '\0';
        const auto is_one_of = [&](std::string_view letters) {
            return letters.find(phase) != std::string_view::npos;
        };
        saw_phase_ = saw_phase_ || phase != '\0';
        if (phase == 'M') {
            return lanes_.take_metadata(event);
        }
        if (is_one_of("stf") && is_launch_flow(event)) {
            return;
        }
        const std::optional<std::int64_t> ns = nanoseconds_of(event.ts);
        if (!is_one_of("XBEiIRstfbeSFC")) {
            ++timeline_.skipped[unshown_phase_text(event.phase)];
        } else if (!ns) {
            ++timeline_.skipped["no usable time"];
        } else if (phase == 'C') {
            take_counters(event, *ns);
        } else if (is_one_of("stf")) {
            flows_.take(event, lanes_.thread_of(event), *ns);
        } else if (is_one_of("beSF")) {
            const bool begins = is_one_of("bS");
            async_edges_.push_back({chain_of(event, is_one_of("SF")), *ns, lanes_.async_lane(event),
                                    begins ? label_of(event, SliceKind::async) : 0, begins});
            builder_.reach({*ns, 0});
        } else {
            take_slice(event, phase, *ns);
        }
    }

    void take_slice(const TraceEvent& event, char phase, std::int64_t ns) {
        TraceLanes::Thread& thread = lanes_.thread_of(event);
        if (phase == 'E') {
            builder_.reach({ns, 0});
            return edges_of(thread.stream_lane != no_id && thread.lane == no_id ? thread.stream_lane
                                                                                : lanes_.own_lane(thread))
                .push_back({{ns, duration_of_an_end}});
        }
        const std::optional<std::int64_t> duration =
            phase != 'X' || event.dur.empty() ? 0 : nanoseconds_of(event.dur);
        if (!duration) {
            ++timeline_.skipped["no usable duration"];
            return;
        }
        negative_durations_ += *duration < 0 ? 1 : 0;
        const SliceKind kind = phase == 'X' || phase == 'B'
                                   ? kind_of_slice(event.category, event.name, thread.is_ours)
                                   : SliceKind::instant;
        const LaneId lane = phase == 'B' && (!is_gpu_work(kind) || thread.lane != no_id)
                                ? lanes_.own_lane(thread)
                                : lanes_.lane_for(thread, event, kind);
        const Layer layer = layer_of(kind);
        const Slice slice{{ns, std::max<std::int64_t>(*duration, 0)},
                          label_of(event, kind),
                          0,
                          layer == Layer::nest ? 0 : correlation_of(event.argument("correlation"))};
        phase == 'B' ? edges_of(lane).push_back(slice) : builder_.add(lane, layer, slice);
        if (ns == 0 && timeline_.lanes[lane].kind == LaneKind::stream) {
            ++untimed_;
        } else if (timeline_.lanes[lane].kind != LaneKind::bookkeeping) {
            builder_.reach(slice.time);
        }
        saw_pytorch_ = saw_pytorch_ || kind == SliceKind::op;
        if (kind == SliceKind::sync) {
            take_wait(event, lane, slice.tag);
        } else if (kind == SliceKind::instant && event.name == "[memory]" && !thread.is_ours) {
            take_memory_totals(event, ns);
        }
    }

    void take_wait(const TraceEvent& event, LaneId lane, std::uint32_t call) {
        const std::int64_t stream = whole_number(event.argument("wait_on_stream")).value_or(no_id);
        if (stream >= 0) {
            builder_.add_wait({timeline_.lanes[lane].kind == LaneKind::stream ? lane : no_id,
                               lanes_.stream_beside(lane, stream), call,
                               correlation_of(event.argument("wait_on_cuda_event_record_corr_id"))});
        }
    }

    std::vector<Slice>& edges_of(LaneId lane) {
        edges_.resize(timeline_.lanes.size());
        return edges_[lane];
    }

    /// Each argument that is a number is a counter of its own.
    void take_counters(const TraceEvent& event, std::int64_t ns) {
        bool has_number = false;
        for (const auto& [key, text] : event.arguments) {
            if (const std::optional<double> value = parse_real(event.argument(key));
                value && std::isfinite(*value)) {
                has_number = true;
                builder_.add_sample(
                    lanes_.counter_lane(
                        event.pid,
                        fmt::format("{}{}{}{}{}", event.name, event.id.empty() ? "" : " ", event.id,
                                    key == "value" ? "" : " ", key == "value" ? "" : key)),
                    ns, *value);
            }
        }
        if (!has_number) {
            ++timeline_.skipped["a counter with no number"];
        }
    }

    /// With `profile_memory=True`, PyTorch gives its allocator's totals in an instant event.
    void take_memory_totals(const TraceEvent& event, std::int64_t ns) {
        const std::int64_t device = whole_number(event.argument("Device Id")).value_or(no_id);
        for (const auto& [key, name] :
             {std::pair("Total Allocated", "allocated"), std::pair("Total Reserved", "reserved")}) {
            if (const std::optional<std::int64_t> bytes = whole_number(event.argument(key));
                bytes && device >= 0) {
                builder_.add_sample(
                    lanes_.counter_lane(event.pid, fmt::format("GPU {} bytes {}", device, name)), ns,
                    static_cast<double>(*bytes));
            }
        }
    }

    LabelId label_of(const TraceEvent& event, SliceKind kind) {
        ++slices_;
        arguments_.clear();
        // Ranks are matched by them.
        const bool is_collective = kind == SliceKind::collective || kind == SliceKind::host_collective;
        for (const SliceArgument& argument : event.arguments) {
            if ((options_.with_arguments || is_collective) && !is_bookkeeping_argument(argument.key, kind)) {
                append_argument(arguments_, {argument.key, argument.value.size() > longest_argument
                                                               ? "\"(too long to keep)\""
                                                               : argument.value});
            }
        }
        Label label{kind, event.name, event.category, arguments_};
        if (const std::optional<LabelId> known = timeline_.labels.find(label)) {
            return *known;
        }
        constexpr std::int64_t entry_bytes = 48;
        const std::int64_t bytes = entry_bytes + std::ssize(event.name) + std::ssize(arguments_);
        if (!arguments_.empty() && !is_collective &&
            argument_bytes_ + bytes > free_argument_bytes + argument_bytes_a_slice * slices_) {
            label.arguments = {};
            ++without_arguments_;
        }
        argument_bytes_ += label.arguments.empty() ? 0 : bytes;
        return timeline_.labels.add(label);
    }

    void add_slice(LaneId lane, Slice slice, std::int64_t end_ns) {
        slice.time.duration_ns = end_ns - slice.time.start_ns;
        builder_.add(lane, layer_of(timeline_.labels.kind(slice.label)), slice);
    }

    void add_unfinished(LaneId lane, Slice slice) {
        Label label = timeline_.labels[slice.label];
        label.kind = SliceKind::unfinished;
        slice.label = timeline_.labels.add(label);
        add_slice(lane, slice, builder_.last_ns());
        ++unfinished_;
    }

    void pair_edges(LaneId lane) {
        std::vector<Slice> edges = std::move(edges_of(lane));
        const auto start_of = [](const Slice& edge) { return edge.time.start_ns; };
        if (!std::ranges::is_sorted(edges, {}, start_of)) {
            std::ranges::stable_sort(edges, {}, start_of);
        }
        // Each beginning gets its duration in place, so that the outer of two equal slices stays first.
        std::vector<Slice*> open;
        for (Slice& edge : edges) {
            if (edge.time.duration_ns != duration_of_an_end) {
                open.push_back(&edge);
            } else if (open.empty()) {
                ++timeline_.skipped["an end with no beginning"];
            } else {
                open.back()->time.duration_ns = edge.time.start_ns - open.back()->time.start_ns;
                open.pop_back();
            }
        }
        for (Slice* edge : open) {
            add_unfinished(lane, *edge);
            edge->time.duration_ns = duration_of_an_end;
        }
        for (const Slice& edge : edges) {
            if (edge.time.duration_ns != duration_of_an_end) {
                add_slice(lane, edge, edge.time.end_ns());
            }
        }
    }

    void pair_async_edges() {
        std::ranges::stable_sort(async_edges_, {},
                                 [](const AsyncEdge& edge) { return std::pair(edge.chain, edge.ns); });
        std::vector<AsyncEdge> open;
        for (; !async_edges_.empty(); async_edges_.pop_front()) {
            const AsyncEdge& edge = async_edges_.front();
            if (edge.begins) {
                open.push_back(edge);
            } else if (!open.empty() && open.back().chain == edge.chain) {
                add_slice(open.back().lane, {{open.back().ns, 0}, open.back().label}, edge.ns);
                open.pop_back();
            } else {
                ++timeline_.skipped["an end with no beginning"];
            }
        }
        for (const AsyncEdge& edge : open) {
            add_unfinished(edge.lane, {{edge.ns, 0}, edge.label});
        }
    }

    /// A trace of samples alone is still a trace. A list of anything else is not.
    void require_events(const TraceHeader& header) const {
        if (!saw_phase_) {
            throw InputError("{} holds no trace events{}", source_.name(),
                             header.cut_at.empty() ? "" : "; it is cut short at " + header.cut_at);
        }
    }

    void describe(const TraceHeader& header) {
        timeline_.caption = trace_caption(header, timeline_, options_.rank_in_caption);
        if (const std::optional<Membership> member = trace_membership(header)) {
            timeline_.rank = member->rank;
            timeline_.world_size = member->world_size;
        }
        if (const auto base = header.fields.find("baseTimeNanoseconds"); base != header.fields.end()) {
            timeline_.base_ns = whole_number(trimmed(base->second)).value_or(0);
        }
        if (!header.cut_at.empty()) {
            timeline_.warnings.push_back("the file is cut short at " + header.cut_at +
                                         "; this is what comes before the cut");
        }
        for (const auto& [count, text] :
             {std::pair(unfinished_, "began and never ended; drawn to the end of the trace, and not counted"),
              std::pair(untimed_, "on the GPU had time 0, long before the rest; counted, but not drawn"),
              std::pair(negative_durations_, "had a negative duration, taken as 0"),
              std::pair(header.fixed, "had bytes that JSON forbids, which were replaced"),
              std::pair(without_arguments_, "kept no arguments, to save memory")}) {
            if (count > 0) {
                timeline_.warnings.push_back(count_text(count, "event") + " " + text);
            }
        }
    }

    const TraceOptions& options_;
    TextSource source_;
    Timeline timeline_;
    TraceLanes lanes_;
    TraceBuilder builder_;
    /// By lane, beginnings and ends in the file's order.
    std::vector<std::vector<Slice>> edges_;
    TraceFlows flows_;
    std::deque<AsyncEdge> async_edges_;
    std::string arguments_;
    std::int64_t slices_ = 0;
    std::int64_t argument_bytes_ = 0;
    std::int64_t unfinished_ = 0;
    std::int64_t untimed_ = 0;
    std::int64_t negative_durations_ = 0;
    std::int64_t without_arguments_ = 0;
    bool saw_phase_ = false;
    bool saw_pytorch_ = false;
};

}  // namespace

Timeline import_trace(const std::filesystem::path& path, const TraceOptions& options) {
    try {
        return is_database(path) ? import_nsight_export(path, options.progress, options.with_arguments)
                                 : TraceImporter(path, options).import();
    } catch (const std::bad_alloc&) {
        throw InputError("there is not enough memory to open {}", path.string());
    }
}

std::optional<Membership> membership_of_trace(const std::filesystem::path& path,
                                              const ImportProgress& progress) {
    if (is_database(path)) {
        return std::nullopt;
    }
    TextSource source(path);
    return trace_membership(read_header_with(source, progress, "distributedInfo"));
}

}  // namespace graphstep
