#include "core/engine/server/debug_requests.h"

#include <numeric>

#include "core/base/error.h"
#include "core/engine/debug/element_history.h"
#include "core/engine/debug/op_script.h"
#include "core/engine/debug/searches.h"
#include "core/engine/inspect/tensor_queries.h"
#include "core/engine/server/graph_requests.h"
#include "core/engine/server/replay_request.h"
#include "core/engine/values/array_files.h"

namespace graphstep {
namespace {

/// Takes the queries in the order of their moments, so that one pass serves them all.
Json watch(Debugger& debugger, const std::vector<TensorQuery>& queries, const ReportProgress& progress) {
    std::vector<std::size_t> order(queries.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t index) { return queries[index].moment(); });
    std::vector<Json> answers(queries.size());
    for (const std::size_t index : order) {
        try {
            answers[index] = statistics_of(debugger.values(queries[index], progress, true), progress);
        } catch (const std::runtime_error& error) {
            answers[index] = {{"error", error.what()}};
        }
    }
    return answers;
}

}  // namespace

Message answer_debug_request(Debugger& debugger, const std::string& kind, const Json& parameters,
                             const std::vector<std::string>& imports, const ReportProgress& progress) {
    debugger.configure(parameters.value("scenario", Scenario()));
    if (const Json fault = parameters.value("known_fault", Json()); !fault.is_null()) {
        debugger.expect_failure(
            {{ReplayError::Cause::raised, fault.at("op"), fault.at("message")}, fault.at("replay")});
    }
    const auto values = [&] { return debugger.values(parameters.at("query"), progress); };
    const auto path = [&](const char* name) { return parameters.at(name).get<std::string>(); };
    if (kind == "prepare") {
        return {Json::object()};
    }
    if (kind == "statistics") {
        Json figures = statistics_of(values(), progress);
        figures["effort"] = debugger.effort();
        if (const TensorQuery query = parameters.at("query");
            query.kernel != no_id && query.side != Side::reference) {
            figures["warning"] = debugger.kernels(1).warning();
        }
        return {figures};
    }
    if (kind == "cells") {
        return {cells_of(values(), parameters.at("window"))};
    }
    if (kind == "histogram") {
        return {histogram_of(values(), progress)};
    }
    if (kind == "picture") {
        return {Json::object(), picture_of(values(), parameters.at("picture"), progress)};
    }
    if (kind == "watch") {
        return {watch(debugger, parameters.at("queries"), progress)};
    }
    if (kind == "history") {
        return {element_history(debugger, parameters.at("query"), parameters.at("index"), progress)};
    }
    if (kind == "continue") {
        return {run_to_breakpoint(debugger, parameters.at("search"), progress)};
    }
    if (kind == "first_nan") {
        return {run_to_first_nan(debugger, progress)};
    }
    if (kind == "first_mismatch") {
        const Json tolerance = parameters.value("tolerance", Json());
        return {run_to_first_mismatch(
            debugger, tolerance.is_null() ? std::nullopt : std::optional(tolerance.get<double>()), progress)};
    }
    if (kind == "replay") {
        return {replay_to_file(debugger, parameters, progress)};
    }
    if (kind == "nodes") {
        return {list_nodes(debugger, parameters, progress)};
    }
    if (kind == "launch") {
        launch_nodes(debugger, parameters, progress);
        return {Json::object()};
    }
    if (kind == "save") {
        return {{{"note",
                  write_tensors(path("staged"), path("name"), {{parameters.at("key"), values().tensor()}})}}};
    }
    if (kind == "script") {
        write_op_script(debugger, parameters.at("moment"), imports, path("staged"), progress);
        return {Json::object()};
    }
    throw InputError("the engine knows no request named {}", kind);
}

}  // namespace graphstep
