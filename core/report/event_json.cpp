#include "core/report/event_json.h"

#include "core/base/overloaded.h"
#include "core/rules/program/coverage.h"

namespace graphstep {
namespace {

constexpr std::array<std::string_view, std::variant_size_v<Event::Detail>> event_names{
    "op",
    "allocate",
    "free",
    "record_stream",
    "event_record",
    "event_wait",
    "synchronize",
    "capture_begin",
    "capture_end",
    "replay",
    "range_begin",
    "range_end",
    "variable_rebound",
    "output_read",
    "optimizer_setting",
    "replay_arguments",
    "compile_decision",
    "exception",
    "gap",
    "process_end",
    "uninitialized",
    "unseen_write",
    "event_destroy",
    "graph_destroy",
    "cuda_error",
    "value_read",
    "value_changed",
    "state_changed",
    "capture_call",
    "compiled_function",
    "compiled_work",
    "compiled_recording",
    "compiled_output_use",
    "out_of_bounds",
    "graph_ports",
    "replay_outputs",
    "non_finite",
    "replay_not_kept",
};

Json id_or_null(int id) {
    return id == no_id ? Json() : Json(id);
}

Json ranges_json(const std::vector<ByteRange>& ranges, const Operator& called) {
    Json list = Json::array();
    for (const ByteRange& range : ranges) {
        list.push_back({{"allocation", range.allocation},
                        {"offset", range.offset},
                        {"bytes", range.bytes},
                        {"sizes", range.sizes.get()},
                        {"strides", range.strides.get()}});
        if (range.argument >= 0 && range.argument < std::ssize(called.parameters)) {
            list.back()["argument"] = called.parameters[range.argument];
        }
    }
    return list;
}

Json op_json(const OpLaunch& op, const Operator& called) {
    Json json{{"name", called.name},
              {"reads", ranges_json(op.reads, called)},
              {"writes", ranges_json(op.writes, called)}};
    if (const auto& kernel = called.kernel) {
        json.update({{"numbers", op.numbers},
                     {"constants", kernel->constants},
                     {"source", kernel->source},
                     {"fused_lines", kernel->fused_lines}});
    }
    return json;
}

Json graph_ports_json(const std::vector<GraphPort>& ports) {
    Json list = Json::array();
    for (const auto& [name, shape] : ports) {
        list.push_back({{"name", name}, {"shape", shape}});
    }
    return list;
}

const char* range_name(RangeKind kind) {
    return std::array{"warm-up", "capture", "retrace", "step"}.at(static_cast<int>(kind));
}

/// The fields that several kinds of event have.
template <typename Detail>
Json common_fields(const Detail& what) {
    Json json = Json::object();
    if constexpr (requires { what.stream; }) {
        json["stream"] = id_or_null(what.stream);
    }
    if constexpr (requires { what.graph; }) {
        json["graph"] = id_or_null(what.graph);
    }
    if constexpr (requires { what.function; }) {
        json["function"] = id_or_null(what.function);
    }
    if constexpr (requires { what.replay; }) {
        json["replay"] = what.replay;
    }
    if constexpr (requires { what.allocation; }) {
        json["allocation"] = what.allocation;
    }
    if constexpr (requires { what.event; }) {
        json["cuda_event"] = what.event;
    }
    if constexpr (requires { what.name; }) {
        json["name"] = what.name;
    }
    if constexpr (requires { what.variable; }) {
        json["variable"] = what.variable;
    }
    if constexpr (requires { what.value; }) {
        json["value"] = what.value;
    }
    if constexpr (requires { what.from; }) {
        json.update({{"from", what.from}, {"to", what.to}});
    }
    if constexpr (requires { what.message; }) {
        json["message"] = what.message;
    }
    return json;
}

Json own_fields(const Event& event, const Symbols& symbols) {
    return std::visit(
        Overloaded{
            [&](const OpLaunch& op) { return op_json(op, symbols.operators.at(op.operator_id)); },
            [](const Allocate& block) {
                return Json{{"address", block.address}, {"bytes", block.bytes}, {"pool", block.pool}};
            },
            [](const Synchronize& wait) {
                return Json{
                    {"scope", std::array{"stream", "event", "device"}.at(static_cast<int>(wait.scope))}};
            },
            [](const CaptureEnd& end) { return Json{{"error", end.error}}; },
            [](const RangeBegin& range) { return Json{{"range", range_name(range.kind)}}; },
            [](const RangeEnd& range) { return Json{{"range", range_name(range.kind)}}; },
            [](const CaptureCall& call) {
                return Json{{"name", call.kind == CaptureCall::Kind::seed ? "seed" : "compile"}};
            },
            [](const OptimizerSetting& setting) { return Json{{"group", setting.group}}; },
            [](const ReplayArguments& arguments) { return Json{{"shapes", arguments.shapes}}; },
            [](const CompileDecision& decision) {
                return Json{{"name", decision_name(decision.kind)}, {"message", decision.reason}};
            },
            [](const CompiledWork& work) {
                return Json{
                    {"phase", std::array{"running", "call", "backward", "warm-up", "copying-inputs"}.at(
                                  static_cast<int>(work.phase))}};
            },
            [](const CompiledRecording& recording) { return Json{{"parent", id_or_null(recording.parent)}}; },
            [](const UncaughtException& exception) { return Json{{"name", exception.type}}; },
            [](const GraphPorts& ports) {
                return Json{{"inputs", graph_ports_json(ports.inputs)},
                            {"outputs", graph_ports_json(ports.outputs)}};
            },
            [](const ReplayOutputs& replay) { return Json{{"outputs", replay.outputs}}; },
            [](const NonFiniteResult& found) {
                return Json{{"name", found.result}, {"op", id_or_null(found.op)}, {"input", found.input}};
            },
            [](const auto& /*other*/) { return Json::object(); }},
        event.what);
}

}  // namespace

std::string_view event_name(const Event& event) {
    return event_names.at(event.what.index());
}

Json event_json(const Event& event, const LogSymbols& names) {
    const Frame* const place = user_frame(names.symbols, event.stack);
    Json json{{"number", event.number},
              {"event", event_name(event)},
              {"time_ns", event.time_ns},
              {"thread", id_or_null(event.thread)},
              {"file", place != nullptr ? Json(place->file) : Json()},
              {"line", place != nullptr ? Json(place->line) : Json()}};
    json.update(std::visit([](const auto& what) { return common_fields(what); }, event.what));
    json.update(own_fields(event, names.symbols));
    return json;
}

}  // namespace graphstep
