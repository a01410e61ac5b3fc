#include "core/import/nsight_import.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/import/nsight_lanes.h"
#include "core/import/trace_builder.h"
#include "core/import/trace_vocabulary.h"
#include "core/trace/json.h"

namespace graphstep {
namespace {

constexpr std::string_view kernel_table = "CUPTI_ACTIVITY_KIND_KERNEL";
constexpr std::string_view call_table = "CUPTI_ACTIVITY_KIND_RUNTIME";
constexpr std::string_view copy_table = "CUPTI_ACTIVITY_KIND_MEMCPY";
constexpr std::string_view nvtx_table = "NVTX_EVENTS";
constexpr std::int64_t latest_ns = 2'000'000'000'000'000'000;
constexpr std::int64_t no_stream = 4294967295;
/// A node is cloned when its graph is instantiated, and again for each graph that it is a child of.
constexpr int most_clones = 100;

enum NvtxType {
    nvtx_mark = 34,
    nvtx_thread_name = 39,
    nvtx_push_pop = 59,
    nvtx_start_end = 60,
    nvtxt_push_pop = 70,
    nvtxt_start_end = 71
};
/// Every table of the GPU's work is read with these columns first.
enum WorkColumn {
    start_column,
    end_column,
    process_column,
    device_column,
    stream_column,
    correlation_column,
    first_own_column
};

std::string_view copy_name(std::int64_t kind) {
    constexpr std::array names{"Memcpy",
                               "Memcpy HtoD",
                               "Memcpy DtoH",
                               "Memcpy HtoA",
                               "Memcpy AtoH",
                               "Memcpy AtoA",
                               "Memcpy AtoD",
                               "Memcpy DtoA",
                               "Memcpy DtoD",
                               "Memcpy HtoH",
                               "Memcpy PtoP",
                               "Memcpy HtoD (unified)",
                               "Memcpy DtoH (unified)",
                               "Memcpy DtoD (unified)"};
    return names.at(kind > 0 && kind < std::ssize(names) ? kind : 0);
}

std::string_view sync_name(std::int64_t kind) {
    constexpr std::array names{"Sync", "Event Sync", "Stream Wait Event", "Stream Sync", "Context Sync"};
    return names.at(kind > 0 && kind < std::ssize(names) ? kind : 0);
}

/// "cudaLaunchKernel" of "cudaLaunchKernel_v7000"
std::string_view without_version(std::string_view call) {
    const std::size_t cut = call.rfind("_v");
    return cut != std::string_view::npos && parse_integer(call.substr(cut + 2)) ? call.substr(0, cut) : call;
}

class NsightImporter {
public:
    NsightImporter(const std::filesystem::path& path, const ImportProgress& progress, bool with_arguments)
        : progress_(progress),
          with_arguments_(with_arguments),
          tables_(path),
          timeline_{title_of_file(path)},
          lanes_(timeline_),
          builder_(timeline_, progress) {}

    Timeline import() && {
        for (const std::string_view table : {kernel_table, call_table, copy_table, nvtx_table}) {
            expected_rows_ += static_cast<double>(tables_.most_rows(table));
        }
        tables_.read_texts();
        read_calls();
        read_nvtx();
        if (with_arguments_) {
            read_graph_nodes();
        }
        read_kernels();
        read_copies_and_fills();
        read_replays();
        read_syncs();
        read_metrics();
        for (const auto& [lane, slice] : unfinished_) {
            builder_.add(lane, Layer::nest,
                         {{slice.time.start_ns, builder_.last_ns() - slice.time.start_ns}, slice.label});
        }
        if (!unfinished_.empty()) {
            timeline_.warnings.push_back(
                count_text(std::ssize(unfinished_), "NVTX range") +
                " began and never ended; drawn to the end of the trace, and not counted");
        }
        builder_.place_slices();
        lanes_.finish(tables_);
        builder_.finish("measured by Nsight Systems");
        return std::move(timeline_);
    }

private:
    /// The process, and the id of a graph's node or of a CUDA event.
    using Owned = std::pair<SectionId, std::int64_t>;
    /// The columns that decide a label.
    using LabelKey = std::array<std::int64_t, 11>;
    struct LabelKeyHash {
        std::size_t operator()(const LabelKey& key) const {
            return std::hash<std::string_view>()({reinterpret_cast<const char*>(key.data()), sizeof key});
        }
    };

    /// Nothing if the row has to be skipped. An instant may have no end.
    std::optional<Interval> time_of(const Statement& row, bool needs_end = true) {
        constexpr std::int64_t rows_between_reports = 1 << 14;
        if (++rows_ % rows_between_reports == 0) {
            progress_(TraceBuilder::reading_share *
                      std::clamp(static_cast<double>(rows_) / expected_rows_, 0.0, 1.0));
        }
        const std::int64_t start = row.integer(start_column);
        const std::int64_t end = needs_end ? row.integer(end_column) : start;
        if (start < -latest_ns || end > latest_ns || end < start ||
            (start == 0 && row.is_null(start_column)) || (end == 0 && needs_end && row.is_null(end_column))) {
            ++timeline_.skipped["no usable time"];
            return std::nullopt;
        }
        builder_.reach({start, end - start});
        return Interval{start, end - start};
    }

    /// Millions of rows have a few hundred labels, so each is made once.
    LabelId label_for(const LabelKey& key, const auto& make) {
        const auto [entry, is_new] = labels_.try_emplace(key);
        if (is_new) {
            entry->second = make();
        }
        return entry->second;
    }

    void read_calls() {
        for (const std::string_view table : {call_table, std::string_view("CUPTI_ACTIVITY_KIND_DRIVER")}) {
            tables_.read(table, {"start", "end", "globalTid", "correlationId", "nameId", "returnValue"},
                         [this](const Statement& row) {
                             if (const std::optional<Interval> time = time_of(row)) {
                                 const LabelId label = label_for({0, row.integer(4), row.integer(5)}, [&] {
                                     const std::string_view name = without_version(tables_.text(row, 4));
                                     std::string arguments;
                                     if (row.integer(5) != 0) {
                                         append_argument(arguments,
                                                         {"error code", std::to_string(row.integer(5))});
                                     }
                                     return timeline_.labels.add({kind_of_slice("cuda_runtime", name, false),
                                                                  name.empty() ? "CUDA call" : name,
                                                                  "cuda_runtime", arguments});
                                 });
                                 builder_.add(lanes_.thread_lane(row.integer(2)), Layer::calls,
                                              {*time, label, 0, static_cast<std::uint32_t>(row.integer(3))});
                             }
                         });
        }
    }

    /// `emit_nvtx` gives each op a name of its own, such as "aten::mm, seq = 3, op_id = 7, sizes = [[2, 2]]".
    LabelId nvtx_label(SliceKind kind, std::string_view text) {
        const std::size_t numbers = std::min(text.find(", seq = "), text.find(", op_id = "));
        if (kind != SliceKind::annotation || numbers == std::string_view::npos) {
            return timeline_.labels.add({kind, text.empty() ? "NVTX" : text, "user_annotation"});
        }
        constexpr std::string_view sizes_key = ", sizes = ";
        std::string arguments;
        if (const std::size_t sizes = text.find(sizes_key);
            with_arguments_ && sizes != std::string_view::npos) {
            const std::string_view rest = text.substr(sizes + sizes_key.size());
            append_argument(arguments, {"sizes", json_text(rest.substr(0, rest.find(", input_op_ids")))});
        }
        return timeline_.labels.add({SliceKind::op, text.substr(0, numbers), "cpu_op", arguments});
    }

    void read_nvtx() {
        const bool has_graph_nodes = tables_.most_rows("CUDA_GRAPH_NODE_EVENTS") > 0;
        tables_.read(
            nvtx_table, {"start", "end", "globalTid", "eventType", "text", "textId"},
            [&](const Statement& row) {
                const std::int64_t thread = row.integer(2);
                const std::int64_t type = row.is_null(3) ? std::int64_t{nvtx_push_pop} : row.integer(3);
                const std::string_view text = row.is_null(4) ? tables_.text(row, 5) : row.bytes(4);
                const bool is_async = type == nvtx_start_end || type == nvtxt_start_end;
                if (type == nvtx_thread_name) {
                    lanes_.name_thread(thread, text);
                }
                if (!is_async && type != nvtx_mark && type != nvtx_push_pop && type != nvtxt_push_pop) {
                    return;
                }
                const SliceKind kind = type == nvtx_mark         ? SliceKind::instant
                                       : row.is_null(end_column) ? SliceKind::unfinished
                                       : is_async                ? SliceKind::async
                                                                 : SliceKind::annotation;
                if (const std::optional<Interval> time =
                        time_of(row, kind == SliceKind::annotation || kind == SliceKind::async)) {
                    const LaneId lane = is_async ? lanes_.ranges_lane(thread) : lanes_.thread_lane(thread);
                    const Slice slice{*time, nvtx_label(kind, text)};
                    kind == SliceKind::unfinished ? unfinished_.push_back({lane, slice})
                                                  : builder_.add(lane, layer_of(kind), slice);
                    if (has_graph_nodes && kind == SliceKind::annotation) {
                        ranges_by_thread_[thread].push_back(slice);
                    }
                }
            });
    }

    /// A replayed kernel runs under no NVTX range of its own, so it gets those that were open when it was
    /// captured.
    void read_graph_nodes() {
        std::map<std::int64_t, std::vector<std::pair<std::int64_t, std::int64_t>>> creations_by_thread;
        tables_.read("CUDA_GRAPH_NODE_EVENTS", {"start", "globalTid", "graphNodeId", "originalGraphNodeId"},
                     [&](const Statement& row) {
                         if (row.integer(3) != 0) {
                             originals_[{lanes_.section_of(row.integer(1)), row.integer(2)}] = row.integer(3);
                         } else {
                             creations_by_thread[row.integer(1)].emplace_back(row.integer(0), row.integer(2));
                         }
                     });
        for (auto& [thread, creations] : creations_by_thread) {
            std::vector<Slice>& ranges = ranges_by_thread_[thread];
            std::ranges::sort(creations);
            std::ranges::sort(ranges, {}, [](const Slice& range) {
                return std::pair(range.time.start_ns, -range.time.duration_ns);
            });
            std::vector<const Slice*> open;
            for (auto next = ranges.begin(); const auto& [ns, node] : creations) {
                for (; next != ranges.end() && next->time.start_ns <= ns; ++next) {
                    next->time.end_ns() >= ns ? open.push_back(&*next) : void();
                }
                while (!open.empty() && open.back()->time.end_ns() < ns) {
                    open.pop_back();
                }
                constexpr std::size_t most_named_ranges = 8;
                std::string path;
                for (const Slice* range : std::span(open).last(std::min(open.size(), most_named_ranges))) {
                    path.append(path.empty() ? "" : " > ")
                        .append(timeline_.labels[range->label].name.substr(0, 200));
                }
                captured_in_.try_emplace({lanes_.section_of(thread), node}, std::move(path));
            }
        }
    }

    /// Without arguments, all nodes share their labels.
    std::int64_t node_of(const Statement& row) const {
        return with_arguments_ ? row.integer(first_own_column) : 0;
    }

    std::string node_arguments(const Statement& row) {
        std::string arguments;
        Owned node{lanes_.section_of(row.integer(process_column)), node_of(row)};
        if (node.second == 0) {
            return arguments;
        }
        for (int clones = 0; clones < most_clones && originals_.contains(node); ++clones) {
            node.second = originals_.at(node);
        }
        if (const auto path = captured_in_.find(node); path != captured_in_.end() && !path->second.empty()) {
            append_argument(arguments, {"captured in", json_text(path->second)});
        }
        append_argument(arguments, {"graph node id", std::to_string(node_of(row))});
        return arguments;
    }

    LaneId stream_lane(const Statement& row) {
        return lanes_.stream_lane(
            row.integer(process_column),
            row.is_null(device_column) ? std::nullopt : std::optional(row.integer(device_column)),
            row.integer(stream_column));
    }

    void add_work(const Statement& row, const LabelKey& key, const auto& make_label) {
        if (const std::optional<Interval> time = time_of(row)) {
            builder_.add(stream_lane(row), Layer::work,
                         {*time, label_for(key, make_label), 0,
                          static_cast<std::uint32_t>(row.integer(correlation_column))});
        }
    }

    void read_kernels() {
        enum { name = first_own_column + 1, short_name, mangled_name, grid };
        const auto take = [this](const Statement& row) {
            LabelKey key{row.integer(name), row.integer(short_name), row.integer(mangled_name), node_of(row),
                         node_of(row) == 0 ? 1 : row.integer(process_column)};
            for (int axis = 0; with_arguments_ && axis < 6; ++axis) {
                key.at(5 + axis) = row.integer(grid + axis);
            }
            add_work(row, key, [&] {
                std::string_view text = "kernel";
                for (const int column : {mangled_name, short_name, name}) {
                    text = tables_.text(row, column).empty() ? text : tables_.text(row, column);
                }
                std::string arguments = node_arguments(row);
                if (key[5] != 0) {
                    append_argument(arguments, {"grid", fmt::format("[{}, {}, {}]", key[5], key[6], key[7])});
                    append_argument(arguments,
                                    {"block", fmt::format("[{}, {}, {}]", key[8], key[9], key[10])});
                }
                return timeline_.labels.add(
                    {kind_of_slice("kernel", text, false), text, "kernel", arguments});
            });
        };
        labels_.clear();
        tables_.read(kernel_table,
                     {"start", "end", "globalPid", "deviceId", "streamId", "correlationId", "graphNodeId",
                      "demangledName", "shortName", "mangledName", "gridX", "gridY", "gridZ", "blockX",
                      "blockY", "blockZ"},
                     take);
    }

    void read_copies_and_fills() {
        enum { bytes = first_own_column + 1, direction };
        for (const bool copies : {true, false}) {
            const auto take = [&](const Statement& row) {
                add_work(
                    row,
                    {row.integer(direction), row.integer(bytes), node_of(row), row.integer(process_column)},
                    [&] {
                        std::string arguments = node_arguments(row);
                        if (with_arguments_ && !row.is_null(bytes)) {
                            append_argument(arguments, {"bytes", std::to_string(row.integer(bytes))});
                        }
                        return timeline_.labels.add(
                            copies ? Label{SliceKind::copy, copy_name(row.integer(direction)), "gpu_memcpy",
                                           arguments}
                                   : Label{SliceKind::fill, "Memset", "gpu_memset", arguments});
                    });
            };
            labels_.clear();
            tables_.read(copies ? copy_table : "CUPTI_ACTIVITY_KIND_MEMSET",
                         {"start", "end", "globalPid", "deviceId", "streamId", "correlationId", "graphNodeId",
                          "bytes", "copyKind"},
                         take);
        }
    }

    void read_replays() {
        labels_.clear();
        tables_.read(
            "CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
            {"start", "end", "globalPid", "deviceId", "streamId", "correlationId", "graphId"},
            [this](const Statement& row) {
                const std::int64_t graph = row.integer(first_own_column);
                add_work(row, {graph}, [&] {
                    return timeline_.labels.add(
                        {SliceKind::replay, fmt::format("replay of graph {}", graph), "graph_replay"});
                });
            });
    }

    void read_syncs() {
        // By CUDA event, the correlation id of each call that recorded it, and the stream.
        std::map<Owned, std::map<std::uint32_t, LaneId>> records;
        const auto event_of = [this](const Statement& row) {
            return Owned(lanes_.section_of(row.integer(process_column)), row.integer(first_own_column));
        };
        const auto call_of = [](const Statement& row) {
            return static_cast<std::uint32_t>(row.integer(correlation_column));
        };
        tables_.read("CUPTI_ACTIVITY_KIND_CUDA_EVENT",
                     {"start", "end", "globalPid", "deviceId", "streamId", "correlationId", "eventId"},
                     [&](const Statement& row) { records[event_of(row)][call_of(row)] = stream_lane(row); });
        // This table gives device 0 whichever it is, so that column is not asked for.
        tables_.read("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
                     {"start", "end", "globalPid", "", "streamId", "correlationId", "eventId", "syncType"},
                     [&](const Statement& row) {
                         const std::optional<Interval> time = time_of(row);
                         if (!time) {
                             return;
                         }
                         const std::int64_t stream =
                             row.is_null(stream_column) ? no_stream : row.integer(stream_column);
                         const bool of_stream = stream != no_stream && stream >= 0;
                         const LaneId lane =
                             of_stream ? stream_lane(row) : lanes_.syncs_lane(row.integer(process_column));
                         builder_.add(lane, Layer::calls,
                                      {*time,
                                       timeline_.labels.add({SliceKind::sync,
                                                             sync_name(row.integer(first_own_column + 1)),
                                                             "cuda_sync"}),
                                       0, call_of(row)});
                         if (const auto event = records.find(event_of(row)); event != records.end()) {
                             if (const auto later = event->second.lower_bound(call_of(row));
                                 later != event->second.begin()) {
                                 builder_.add_wait({of_stream ? lane : no_id, std::prev(later)->second,
                                                    call_of(row), std::prev(later)->first});
                             }
                         }
                     });
    }

    void read_metrics() {
        using Metric = std::pair<std::int64_t, std::int64_t>;
        std::map<Metric, std::string> names;
        tables_.read("TARGET_INFO_GPU_METRICS", {"typeId", "metricId", "metricName"},
                     [&](const Statement& row) { names[{row.integer(0), row.integer(1)}] = row.bytes(2); });
        std::map<Metric, LaneId> counters;
        tables_.read("GPU_METRICS", {"timestamp", "typeId", "metricId", "value"}, [&](const Statement& row) {
            if (const std::optional<Interval> time = time_of(row, false);
                time && std::isfinite(row.real(3))) {
                const auto [counter, is_new] = counters.try_emplace({row.integer(1), row.integer(2)});
                if (is_new) {
                    const std::string& name = names[counter->first];
                    counter->second =
                        lanes_.counter_lane(name.empty() ? fmt::format("metric {}", row.integer(2)) : name);
                }
                builder_.add_sample(counter->second, time->start_ns, row.real(3));
            }
        });
    }

    const ImportProgress& progress_;
    bool with_arguments_;
    NsightTables tables_;
    Timeline timeline_;
    NsightLanes lanes_;
    TraceBuilder builder_;
    /// Of the table that is being read.
    std::unordered_map<LabelKey, LabelId, LabelKeyHash> labels_;
    std::vector<std::pair<LaneId, Slice>> unfinished_;
    std::map<std::int64_t, std::vector<Slice>> ranges_by_thread_;
    std::map<Owned, std::int64_t> originals_;
    std::map<Owned, std::string> captured_in_;
    std::int64_t rows_ = 0;
    double expected_rows_ = 1;
};

}  // namespace

Timeline import_nsight_export(const std::filesystem::path& path, const ImportProgress& progress,
                              bool with_arguments) {
    try {
        return NsightImporter(path, progress, with_arguments).import();
    } catch (const DatabaseError& error) {
        throw InputError("{} is damaged or cut short: {}", path.string(), error.what());
    }
}

}  // namespace graphstep
