#include "core/protocol/requests.h"

#include "core/base/error.h"

namespace graphstep {

// NOLINTBEGIN(misc-use-internal-linkage): nlohmann::json finds these by argument-dependent lookup
GRAPHSTEP_DEFINE_JSON(CheckRequest, options, file)
GRAPHSTEP_DEFINE_JSON(OpenRequest, file, imports, kept_replay)
GRAPHSTEP_DEFINE_JSON(CompareRequest, left, right, imports, runs_kernels, left_replay, right_replay)
GRAPHSTEP_DEFINE_JSON(StatisticsRequest, query)
GRAPHSTEP_DEFINE_JSON(CellsRequest, query, window)
GRAPHSTEP_DEFINE_JSON(HistogramRequest, query)
GRAPHSTEP_DEFINE_JSON(PictureRequest, query, picture)
GRAPHSTEP_DEFINE_JSON(WatchRequest, queries)
GRAPHSTEP_DEFINE_JSON(HistoryRequest, query, index)
GRAPHSTEP_DEFINE_JSON(ProvenanceRequest, query, index, kept_replay)
GRAPHSTEP_DEFINE_JSON(EvaluateRequest, expressions, replay, op, frame)
GRAPHSTEP_DEFINE_JSON(ContinueRequest, search)
GRAPHSTEP_DEFINE_JSON(FirstMismatchRequest, tolerance)
GRAPHSTEP_DEFINE_JSON(ReplayRequest, until, streams, staged, name)
GRAPHSTEP_DEFINE_JSON(SaveRequest, query, key, staged, name)
GRAPHSTEP_DEFINE_JSON(ScriptRequest, replay_position, staged)
GRAPHSTEP_DEFINE_JSON(NodesRequest, replay, streams)
GRAPHSTEP_DEFINE_JSON(LaunchRequest, replay, streams, nodes)
GRAPHSTEP_DEFINE_JSON(KnownFault, replay, op, message)
GRAPHSTEP_DEFINE_JSON(Effort, checkpoints, checkpoint_bytes, ops_run)
// NOLINTEND(misc-use-internal-linkage)

GRAPHSTEP_DEFINE_JSON(ErrorDetails, cause, replay, op, gpu_fault, finished)
GRAPHSTEP_DEFINE_JSON(DoctorResult::HostCopies, folder, captures, bytes)
GRAPHSTEP_DEFINE_JSON(DoctorResult, environment, problems, copies)
GRAPHSTEP_DEFINE_JSON(OpenResult, on_virtual_gpu)
GRAPHSTEP_DEFINE_JSON(ReplayResult, ops, tensors, streams, on_virtual_gpu, warning, note)
GRAPHSTEP_DEFINE_JSON(WriteResult, note)
GRAPHSTEP_DEFINE_JSON(GraphNodes, nodes)
GRAPHSTEP_DEFINE_JSON(Evaluation, text, has_failed, statistics)

void to_json(Json& json, const StatisticsResult& value) {
    json = value.statistics;
    json["effort"] = value.effort;
    json["warning"] = value.warning;
}

void from_json(const Json& json, StatisticsResult& value) {
    value = {json, json.at("effort"), json.at("warning")};
}

void to_json(Json& json, const WatchedValue& value) {
    json = value.error ? Json{{"error", *value.error}} : Json(value.statistics);
}

void from_json(const Json& json, WatchedValue& value) {
    json.get_to(value.statistics);
    read_field(json, "error", value.error);
}

namespace {

template <typename Request>
Json write_parameters(const Request& request) {
    if constexpr (requires { request.scenario; }) {
        Json json = write_parameters(request.request);
        write_field(json, "scenario", request.scenario);
        write_field(json, "known_fault", request.known_fault);
        return json;
    } else if constexpr (std::is_empty_v<Request>) {
        return Json::object();
    } else {
        return request;
    }
}

template <typename Request>
void read_parameters(const Json& json, Request& request) {
    if constexpr (requires { request.scenario; }) {
        read_parameters(json, request.request);
        read_field(json, "scenario", request.scenario);
        read_field(json, "known_fault", request.known_fault);
    } else if constexpr (!std::is_empty_v<Request>) {
        json.get_to(request);
    }
}

template <std::size_t Index = 0>
AnyRequest blank_request(std::string_view kind) {
    if constexpr (Index == std::variant_size_v<AnyRequest>) {
        throw InputError("the engine knows no request named {}", kind);
    } else {
        using Request = std::variant_alternative_t<Index, AnyRequest>;
        return Request::kind == kind ? Request() : blank_request<Index + 1>(kind);
    }
}

}  // namespace

Json parameters_of(const AnyRequest& request) {
    return std::visit([](const auto& one) { return write_parameters(one); }, request);
}

AnyRequest decode_request(std::string_view kind, const Json& parameters) {
    AnyRequest request = blank_request(kind);
    std::visit([&](auto& one) { read_parameters(parameters, one); }, request);
    return request;
}

}  // namespace graphstep
