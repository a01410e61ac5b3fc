#include "core/import/trace_vocabulary.h"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <set>

#include "core/base/hash.h"
#include "core/timeline/chrome_trace.h"
#include "core/trace/json.h"

namespace graphstep {
namespace {

bool mentions(std::string_view name, std::string_view word) {
    return name.find(word) != std::string_view::npos;
}

SliceKind kind_of_call(std::string_view name) {
    return mentions(name, "GraphLaunch")   ? SliceKind::graph_launch
           : mentions(name, "Synchronize") ? SliceKind::sync
           : mentions(name, "Launch") || mentions(name, "Memcpy") || mentions(name, "Memset")
               ? SliceKind::launch
               : SliceKind::call;
}

/// Null if it is absent or malformed: a caption is not worth refusing a trace for.
Json header_field(const TraceHeader& header, std::string_view key) {
    const auto found = header.fields.find(key);
    Json value = found == header.fields.end() ? Json() : Json::parse(found->second, nullptr, false);
    return value.is_discarded() ? Json() : value;
}

Json member_of(const Json& object, const char* key) {
    return object.is_object() && object.contains(key) ? object[key] : Json();
}

std::set<std::string> device_names(const TraceHeader& header, const Timeline& timeline) {
    std::set<std::string> names;
    for (const Json& device : header_field(header, "deviceProperties")) {
        const Json name = member_of(device, "name");
        const Json id = member_of(device, "id");
        const bool is_used = std::ranges::any_of(timeline.lanes, [&](const Lane& lane) {
            return lane.kind == LaneKind::stream && (id == lane.device || id == std::to_string(lane.device));
        });
        if (is_used && name.is_string() && !name.get<std::string>().empty()) {
            names.insert(name.get<std::string>());
        }
    }
    return names;
}

}  // namespace

SliceKind kind_of_slice(std::string_view category, std::string_view name, bool is_ours) {
    const bool is_op = category == "cpu_op" || category == "Operator";
    if (name.starts_with("gloo:") && (is_op || category == "user_annotation")) {
        return SliceKind::host_collective;
    }
    if (is_op) {
        return name.starts_with("ProfilerStep#") ? SliceKind::annotation : SliceKind::op;
    }
    if (category.ends_with("_runtime") || category.ends_with("_driver") || category == "Runtime") {
        return kind_of_call(name);
    }
    if (category == "kernel" || category == "Kernel") {
        const std::string_view start = name.substr(0, 40);
        return mentions(start, "nccl") || mentions(start, "rccl") ? SliceKind::collective : SliceKind::kernel;
    }
    constexpr std::array<std::pair<std::string_view, SliceKind>, 11> plain{{
        {"python_function", SliceKind::python},
        {"user_annotation", SliceKind::annotation},
        {"gpu_user_annotation", SliceKind::annotation},
        {"gpu_memcpy", SliceKind::copy},
        {"Memcpy", SliceKind::copy},
        {"gpu_memset", SliceKind::fill},
        {"Memset", SliceKind::fill},
        {"memcpy", SliceKind::copy},
        {"memset", SliceKind::fill},
        {"cuda_sync", SliceKind::sync},
        {"graph_replay", SliceKind::replay},
    }};
    for (const auto& [known, kind] : plain) {
        if (category == known) {
            return kind;
        }
    }
    for (const auto& [known, kind] : capture_categories) {
        if (is_ours && category == known) {
            return kind == SliceKind::launch && mentions(name, "GraphLaunch") ? SliceKind::graph_launch
                                                                              : kind;
        }
    }
    return SliceKind::other;
}

Layer layer_of(SliceKind kind) {
    if (kind >= SliceKind::call && kind <= SliceKind::sync) {
        return Layer::calls;
    }
    const bool is_op_of_capture =
        (kind >= SliceKind::forward && kind <= SliceKind::exchange) || kind == SliceKind::unmatched;
    return is_gpu_work(kind) || is_op_of_capture ? Layer::work
           : kind == SliceKind::instant          ? Layer::marks
                                                 : Layer::nest;
}

bool is_launch_flow(const TraceEvent& event) {
    return event.category == "ac2g" || event.category == "async_cpu_to_gpu" ||
           event.category == "async_gpu" || (event.category == "async" && event.name == "launch");
}

std::uint64_t chain_of(const TraceEvent& event, bool by_name) {
    const std::hash<std::string_view> hash;
    const bool is_local = event.id.find("\"local\"") != std::string_view::npos;
    return mix(mix(mix(mix(hash(event.category), hash(event.scope)), hash(event.id)),
                   by_name ? hash(event.name) : 0),
               is_local ? hash(event.pid) : 0);
}

bool is_bookkeeping_argument(std::string_view key, SliceKind kind) {
    // The lane shows these of the GPU's work. In any other event they may mean anything.
    if (key == "device" || key == "stream" || key == "context") {
        return is_gpu_work(kind) || layer_of(kind) == Layer::calls;
    }
    constexpr std::array<std::string_view, 16> keys{"External id",
                                                    "external id",
                                                    "correlation",
                                                    "Ev Idx",
                                                    "Sequence number",
                                                    "Fwd thread id",
                                                    "Record function id",
                                                    "Python id",
                                                    "Python parent id",
                                                    "Python module id",
                                                    "external ts",
                                                    "queued",
                                                    "cbid",
                                                    "cid",
                                                    "Profiler Event Index",
                                                    "memory bandwidth (GB/s)"};
    return std::ranges::find(keys, key) != keys.end();
}

std::string unshown_phase_text(std::string_view phase) {
    const auto is_one_of = [&](std::string_view letters) {
        return phase.size() == 1 && mentions(letters, phase);
    };
    return phase.empty()       ? "no phase"
           : is_one_of("P")    ? "samples"
           : is_one_of("NOD")  ? "object records"
           : is_one_of("Tpn")  ? "steps of async events"
           : is_one_of("vV")   ? "memory dumps"
           : is_one_of("c()=") ? "clock and context records"
                               : "unknown phase";
}

std::optional<Membership> trace_membership(const TraceHeader& header) {
    const Json job = header_field(header, "distributedInfo");
    const auto number = [&](const char* key) {
        const Json value = member_of(job, key);
        const std::int64_t given =
            whole_number(value.is_string() ? value.get<std::string>() : value.dump()).value_or(no_id);
        return given < std::numeric_limits<int>::max()
                   ? static_cast<int>(std::max<std::int64_t>(given, no_id))
                   : no_id;
    };
    const auto text = [](const Json& value) { return value.is_string() ? value.get<std::string>() : ""; };
    if (number("rank") == no_id) {
        return std::nullopt;
    }
    return Membership{Peers::real, number("rank"), std::max(number("world_size"), 0),
                      text(member_of(job, "backend")), text(header_field(header, "host_name"))};
}

std::string trace_caption(const TraceHeader& header, const Timeline& timeline, bool with_rank) {
    if (const Json ours = member_of(header_field(header, "otherData"), "environment"); ours.is_string()) {
        return ours;
    }
    std::vector<std::string> parts;
    std::ranges::copy(device_names(header, timeline), std::back_inserter(parts));
    if (parts.empty()) {
        parts.emplace_back("Device not named in the trace");
    }
    if (const Json torch = header_field(header, "torch_version"); torch.is_string()) {
        parts.push_back("PyTorch " + torch.get<std::string>());
    }
    if (const Json cuda = header_field(header, "cuda_runtime_version"); cuda.is_number_integer()) {
        parts.push_back(
            fmt::format("CUDA {}.{}", cuda.get<std::int64_t>() / 1000, cuda.get<std::int64_t>() % 1000 / 10));
    }
    if (const Json hip = header_field(header, "hip_runtime_version"); hip.is_number_integer()) {
        parts.push_back(fmt::format("HIP {}.{}", hip.get<std::int64_t>() / 10'000'000,
                                    hip.get<std::int64_t>() / 100'000 % 100));
    }
    const Json job = header_field(header, "distributedInfo");
    if (const Json nccl = member_of(job, "nccl_version"); nccl.is_string()) {
        parts.push_back("NCCL " + nccl.get<std::string>());
    }
    if (const std::optional<Membership> member = trace_membership(header);
        with_rank && member && member->world_size != 1) {
        parts.push_back(fmt::format("rank {}{}", member->rank,
                                    member->world_size > 0 ? fmt::format(" of {}", member->world_size) : ""));
    }
    return fmt::format("{}.", fmt::join(parts, ", "));
}

}  // namespace graphstep
