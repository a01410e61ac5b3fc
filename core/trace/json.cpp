#include "core/trace/json.h"

#include <array>
#include <cmath>
#include <limits>

#include "core/base/error.h"

namespace graphstep {
namespace {

constexpr int deepest_nesting = 32;

std::string_view name_of(StorageOrigin origin) {
    return std::array{"created", "input", "state", "constant", "received"}.at(static_cast<int>(origin));
}

std::string_view name_of(OpKind kind) {
    return std::array{"work", "view", "allocation"}.at(static_cast<int>(kind));
}

std::string_view name_of(HostEventKind kind) {
    return std::array{"read",
                      "upload",
                      "rebind",
                      "random",
                      "capture-query",
                      "changed-value",
                      "random-value",
                      "value-in-branch",
                      "value-in-op",
                      "unrecorded-ops",
                      "untraced-python",
                      "kept-inputs",
                      "other-thread",
                      "virtual-gpu-limit",
                      "reseeded-generator",
                      "changed-result",
                      "unseen-launch",
                      "out-of-bounds"}
        .at(static_cast<int>(kind));
}

std::string_view name_of(RunKind kind) {
    return std::array{"warm-up", "capture", "retrace"}.at(static_cast<int>(kind));
}

std::string_view name_of(RecordingSource made_by) {
    return std::array{"check", "prepare", "module", "graph", "step", "compile", "function", "python"}.at(
        static_cast<int>(made_by));
}

std::string_view name_of(KeptReplay::Reason reason) {
    return std::array{"non-finite", "finding", "requested", "last"}.at(static_cast<int>(reason));
}

std::string_view name_of(Peers peers) {
    return std::array{"none", "real", "supplied", "imitated"}.at(static_cast<int>(peers));
}

}  // namespace

std::string json_text(const Json& json, int indent) {
    return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json parse_json(std::string_view text) {
    // The parser is several times slower with a callback, and few brackets cannot nest deeply.
    if (std::ranges::count(text, '[') + std::ranges::count(text, '{') <= deepest_nesting) {
        return Json::parse(text);
    }
    return Json::parse(text, [](int depth, Json::parse_event_t /*event*/, const Json& /*parsed*/) {
        if (depth > deepest_nesting) {
            throw InputError("JSON is nested more than {} deep", deepest_nesting);
        }
        return true;
    });
}

Json real_to_json(double value) {
    if (std::isfinite(value)) {
        return value;
    }
    return std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
}

double real_from_json(const Json& json) {
    if (json.is_string()) {
        constexpr double infinity = std::numeric_limits<double>::infinity();
        return json == "inf"    ? infinity
               : json == "-inf" ? -infinity
                                : std::numeric_limits<double>::quiet_NaN();
    }
    return json.get<double>();
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GRAPHSTEP_DEFINE_ENUM_JSON(Type, last)                                \
    void to_json(Json& json, const Type& value) {                             \
        json = name_of(value);                                                \
    }                                                                         \
    void from_json(const Json& json, Type& value) {                           \
        for (int index = 0; index <= static_cast<int>(Type::last); ++index) { \
            value = static_cast<Type>(index);                                 \
            if (json.get_ref<const std::string&>() == name_of(value)) {       \
                return;                                                       \
            }                                                                 \
        }                                                                     \
        throw InputError("{} is no " #Type, json_text(json));                 \
    }
// NOLINTEND(bugprone-macro-parentheses)

GRAPHSTEP_DEFINE_ENUM_JSON(Verdict, not_checked)
GRAPHSTEP_DEFINE_ENUM_JSON(Severity, note)
GRAPHSTEP_DEFINE_ENUM_JSON(Evidence, predicted)
GRAPHSTEP_DEFINE_ENUM_JSON(StorageOrigin, received)
GRAPHSTEP_DEFINE_ENUM_JSON(OpKind, allocation)
GRAPHSTEP_DEFINE_ENUM_JSON(HostEventKind, out_of_bounds)
GRAPHSTEP_DEFINE_ENUM_JSON(RunKind, retrace)
GRAPHSTEP_DEFINE_ENUM_JSON(RecordingSource, python)
GRAPHSTEP_DEFINE_ENUM_JSON(Peers, imitated)
GRAPHSTEP_DEFINE_ENUM_JSON(KeptReplay::Reason, last)
GRAPHSTEP_DEFINE_ENUM_JSON(CudaNodeKind, other)
GRAPHSTEP_DEFINE_ENUM_JSON(Execution, many_streams)
GRAPHSTEP_DEFINE_ENUM_JSON(GpuEventKind, host_call)

void to_json(Json& json, const Interval& value) {
    json = Json::array({value.start_ns, value.duration_ns});
}

void from_json(const Json& json, Interval& value) {
    value = {json.at(0), json.at(1)};
}

GRAPHSTEP_DEFINE_JSON(Port, name, path, tensor)
GRAPHSTEP_DEFINE_JSON(Frame, file, line, function, library)
GRAPHSTEP_DEFINE_JSON(Consequence, message, file, line)
GRAPHSTEP_DEFINE_JSON(MemoryAccess, op, writes, stream, time, address, bytes, place)
GRAPHSTEP_DEFINE_JSON(MemoryOwner, name, address, bytes, allocated, freed, allocated_at, freed_at)
GRAPHSTEP_DEFINE_JSON(FindingDiagram, accesses, owners, lacks_wait)
GRAPHSTEP_DEFINE_JSON(OutputFigures, minimum, maximum, nans)
GRAPHSTEP_DEFINE_JSON(KeptReplay, number, reason, start, outputs)
GRAPHSTEP_DEFINE_JSON(Finding, rule, severity, evidence, message, fix, module, stack, run, op, consequences,
                      replay, diagram, test, accepted)
GRAPHSTEP_DEFINE_JSON(Membership, peers, rank, world_size, backend, node)
GRAPHSTEP_DEFINE_JSON(Remote, host, python, file)
GRAPHSTEP_DEFINE_JSON(CheckOptions, target, inputs, folder, device, train, warm_ups, retraces, save_tensors,
                      timeout_s, streams, timing, made_by, allows_emulation, emulated, world_size, rank,
                      remote, is_scratch, shapes, mode, called_at)
GRAPHSTEP_DEFINE_JSON(Environment, graphstep, python, torch, processor, threads, default_dtype, deterministic,
                      gpu, cuda, cuda_settings, job)
GRAPHSTEP_DEFINE_JSON(Deviation, differing_elements, largest, scale)
GRAPHSTEP_DEFINE_JSON(OpError, op, dtype, inputs_agree, difference, noise, left_rounding, right_rounding,
                      exact_difference, scale, outliers)
GRAPHSTEP_DEFINE_JSON(OperandError, name, op, deviation, changed_elements)
GRAPHSTEP_DEFINE_JSON(OutputError, name, dtype, elements, deviation, worst_index, worst_left, worst_right,
                      distances, magnitudes, noise)
GRAPHSTEP_DEFINE_JSON(ValueComparison, compared_ops, compared_outputs, ops, operands, outputs, interruption,
                      interrupted_op, float64_problem, stateless_ops)
GRAPHSTEP_DEFINE_JSON(NonFiniteSource, op, nans, infinities, from_constant_infinity, reaches_output)
GRAPHSTEP_DEFINE_JSON(ReplayablePart, module, type, ops, share)
GRAPHSTEP_DEFINE_JSON(ReplayCheck, run, values, unchanged_outputs)
GRAPHSTEP_DEFINE_JSON(Spread, median_ns, shortest_ns, longest_ns, runs)
GRAPHSTEP_DEFINE_JSON(CudaNode, kind, name, grid, block, bytes, op, needs)
GRAPHSTEP_DEFINE_JSON(CapturePlace, stack, module, call, op)
GRAPHSTEP_DEFINE_JSON(UnrecordedWork, after, nodes)
GRAPHSTEP_DEFINE_JSON(RaceKind, earlier_writes, later_writes, is_selected, is_reuse)
GRAPHSTEP_DEFINE_JSON(GraphRace, earlier, later, kind)
GRAPHSTEP_DEFINE_JSON(GraphTrial, execution, streams, nodes, error, error_code, error_place, replays)
GRAPHSTEP_DEFINE_JSON(GpuFault, code, message, execution, run)
GRAPHSTEP_DEFINE_JSON(GpuTrace, execution, dropped, unmatched)

}  // namespace graphstep
