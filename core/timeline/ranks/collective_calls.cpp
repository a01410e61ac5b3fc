#include "core/timeline/ranks/collective_calls.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/text.h"
#include "core/trace/collective.h"

namespace graphstep {
namespace {

/// A file may claim any time, and sums of times must not overflow.
constexpr std::int64_t latest_call_ns = 1'000'000'000'000'000;
constexpr std::int64_t latest_clock_ns = 2'000'000'000'000'000'000;
constexpr double largest_count = 1e18;

bool is_believable(Interval time) {
    return time.start_ns >= 0 && time.duration_ns >= 0 && time.start_ns < latest_call_ns &&
           time.duration_ns < latest_call_ns;
}

bool sizes_must_agree(std::string_view kind) {
    return kind == "all_reduce" || kind == "broadcast" || kind == "reduce";
}

/// From "gloo:all_reduce", "_allgather_base" or "ncclDevKernel_AllReduce_Sum_f32".
std::string_view kind_named_in(std::string_view name) {
    std::string letters = lowercase(std::string(name.substr(0, name.find('('))));
    std::erase(letters, '_');
    // NCCL runs an all-to-all as sends and receives in one kernel.
    constexpr std::array<std::pair<std::string_view, std::string_view>, 12> words{{
        {"allreduce", "all_reduce"},
        {"allgather", "all_gather"},
        {"reducescatter", "reduce_scatter"},
        {"alltoall", "all_to_all"},
        {"sendrecv", "send_recv"},
        {"broadcast", "broadcast"},
        {"barrier", "barrier"},
        {"reduce", "reduce"},
        {"gather", "gather"},
        {"scatter", "scatter"},
        {"send", "send"},
        {"recv", "recv"},
    }};
    const auto found = std::ranges::find_if(
        words, [&](const auto& word) { return letters.find(word.first) != std::string::npos; });
    return found == words.end() ? "collective" : found->second;
}

std::string_view without_quotes(std::string_view value) {
    return value.size() >= 2 && value.front() == '"' ? value.substr(1, value.size() - 2) : value;
}

/// Also "7.0", as a trip through a data frame leaves it.
std::optional<std::int64_t> count_in(std::string_view value) {
    const std::optional<double> number = parse_real(without_quotes(value));
    return number && *number >= 0 && *number < largest_count
               ? std::optional(static_cast<std::int64_t>(*number))
               : std::nullopt;
}

/// Of the first tensor in "[[64, 10]]".
std::int64_t elements_in_dims(std::string_view dims) {
    const std::size_t end = dims.find(']');
    const std::size_t start = dims.rfind('[', end);
    if (end == std::string_view::npos || start == std::string_view::npos) {
        return no_id;
    }
    double elements = 1;
    for (const std::string_view size : split(dims.substr(start + 1, end - start - 1), ",")) {
        elements *= static_cast<double>(count_in(size).value_or(1));
    }
    return elements < largest_count ? static_cast<std::int64_t>(elements) : no_id;
}

CollectiveCall call_labelled(const Label& label) {
    const std::vector<SliceArgument> arguments = arguments_of(label);
    const auto argument = [&](std::string_view key) {
        const auto found = std::ranges::find(arguments, key, &SliceArgument::key);
        return found == arguments.end() ? std::string_view() : without_quotes(found->value);
    };
    const std::string_view named = argument("Collective name");
    CollectiveCall call{.kind = std::string(kind_named_in(named.empty() ? label.name : named)),
                        .group = std::string(argument("Process Group Name")),
                        .members = std::string(argument("Process Group Ranks"))};
    if (sizes_must_agree(call.kind)) {
        call.elements =
            count_in(argument("In msg nelems")).value_or(elements_in_dims(argument("Input Dims")));
    }
    call.sequence = call.group.empty() ? no_id : count_in(argument("Seq")).value_or(no_id);
    return call;
}

void note_step(std::string_view name, Interval time, RankCalls& found) {
    constexpr std::string_view prefix = "ProfilerStep#";
    if (const std::optional<std::int64_t> step =
            name.starts_with(prefix) ? parse_integer(name.substr(prefix.size())) : std::nullopt) {
        found.steps.try_emplace(*step, time.start_ns);
    }
}

}  // namespace

RankCalls calls_in_trace(const Timeline& trace, int rank) {
    RankCalls found{rank, std::min(trace.duration_ns, latest_call_ns),
                    std::clamp<std::int64_t>(trace.base_ns, 0, latest_clock_ns) + trace.origin_ns};
    std::unordered_map<LabelId, CollectiveCall> by_label;
    for (const LaneRow& row : trace.rows) {
        for (const Slice& slice : row.content.slices()) {
            const SliceKind kind = trace.labels.kind(slice.label);
            if (kind == SliceKind::annotation && trace.lanes[row.lane].kind == LaneKind::host &&
                is_believable(slice.time)) {
                note_step(trace.labels[slice.label].name, slice.time, found);
            }
            if ((kind != SliceKind::collective && kind != SliceKind::host_collective) ||
                !is_believable(slice.time)) {
                continue;
            }
            const auto [entry, is_new] = by_label.try_emplace(slice.label);
            if (is_new) {
                entry->second = call_labelled(trace.labels[slice.label]);
                entry->second.on_host = kind == SliceKind::host_collective;
            }
            if (entry->second.kind != "send" && entry->second.kind != "recv") {
                found.calls.emplace_back(entry->second).time = slice.time;
            }
        }
    }
    return found;
}

RankCalls calls_in_capture(const Capture& capture, int rank) {
    const Run& run = capture.main();
    RankCalls found{rank, std::clamp<std::int64_t>(run.duration_ns, 0, latest_call_ns)};
    if (capture.environment.job.peers != Peers::real) {
        return found;
    }
    std::map<std::string, std::int64_t> counts;
    for (std::size_t id = 0; id < run.ops.size(); ++id) {
        const Op& op = run.ops[id];
        const Interval& time = run.times[id];
        const std::optional<Collective> collective = collective_of(capture.symbols, op);
        if (!collective || collective->is_point_to_point() || !op.finished || !is_believable(time)) {
            continue;
        }
        // The root of a broadcast has only inputs, and the others only outputs.
        const std::vector<TensorId>& tensors =
            collective->inputs.empty() ? collective->outputs : collective->inputs;
        const bool has_size = sizes_must_agree(collective->kind) && !tensors.empty();
        // A rank that failed early shows another of the module's calls, which met none of these.
        found.calls.push_back({time, collective->kind, collective->group,
                               index_text(collective->ranks) + " in run " + std::to_string(capture.main_run),
                               has_size ? run.tensors[tensors.front()].element_count() : no_id,
                               counts[collective->group]++, true});
        found.duration_ns = std::max(found.duration_ns, time.end_ns());
    }
    return found;
}

}  // namespace graphstep
