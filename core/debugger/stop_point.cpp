#include "core/debugger/stop_point.h"

#include <spdlog/fmt/ranges.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

constexpr std::string_view module_prefix = "module:";
constexpr std::string_view node_prefix = "node:";
constexpr std::size_t suggestions = 5;

StopPoint stop_with(OpId position, const IdList& tensors) {
    StopPoint stop{position};
    for (const TensorId tensor : tensors) {
        stop.outputs.push_back({fmt::format("output.{}", stop.outputs.size()), "", tensor});
    }
    return stop;
}

StopPoint after_op(const Symbols& symbols, const Run& run, std::int64_t id) {
    if (id < 0 || id >= std::ssize(run.ops)) {
        throw InputError("there is no op {}: the capture has {}, numbered from 0", id,
                         count_text(std::ssize(run.ops), "op"));
    }
    const std::vector<TensorId> produced = produced_tensors(run, run.ops[id]);
    if (produced.empty()) {
        throw InputError("op {} ({}) {}", id, op_name(symbols, run.ops[id]),
                         run.ops[id].finished ? "produces no tensor" : "did not finish in the model");
    }
    return stop_with(static_cast<OpId>(id) + 1, produced);
}

StopPoint after_node(const Capture& capture, std::int64_t id) {
    const std::vector<CudaNode>& nodes = capture.gpu.nodes;
    if (id < 0 || id >= std::ssize(nodes)) {
        throw InputError("there is no node {}: {}", id,
                         nodes.empty() ? "the capture has no CUDA graph"
                                       : fmt::format("the graph has {}, numbered from 0",
                                                     count_text(std::ssize(nodes), "node")));
    }
    StopPoint stop = after_op(capture.symbols, capture.main(), nodes[id].op);
    stop.kernel = static_cast<int>(id) - capture.gpu.nodes_of(nodes[id].op).first;
    return stop;
}

/// The modules that share the longest beginning with `path`, shortest first.
std::vector<std::string> similar_modules(const Symbols& symbols, const std::string& path) {
    std::vector<std::string> paths;
    for (const Module& module : symbols.modules) {
        if (!module.path.empty()) {
            paths.push_back(module.path);
        }
    }
    std::ranges::stable_sort(paths, {}, [&](const std::string& other) {
        return std::pair(path.begin() - std::ranges::mismatch(path, other).in1, other.size());
    });
    paths.resize(std::min(paths.size(), suggestions));
    return paths;
}

StopPoint after_module(const Symbols& symbols, const Run& run, const std::string& path) {
    const auto call = std::ranges::find(
        run.calls, path, [&](const ModuleCall& candidate) { return symbols.modules[candidate.module].path; });
    if (call == run.calls.end()) {
        const std::vector<std::string> similar = similar_modules(symbols, path);
        throw InputError(
            "the capture never calls a module named {}{}", path,
            similar.empty() ? "" : fmt::format("; its modules include {}", fmt::join(similar, ", ")));
    }
    if (call->outputs.empty()) {
        throw InputError("the module {} returned no tensor", path);
    }
    return stop_with(call->end_op, call->outputs);
}

}  // namespace

StopPoint find_stop_point(const Capture& capture, const std::string& until) {
    const Symbols& symbols = capture.symbols;
    const Run& run = capture.main();
    if (until.empty()) {
        if (!run.finished) {
            throw InputError("the model failed before it had outputs; choose one of its {} with --until",
                             count_text(std::ssize(run.ops), "op"));
        }
        return {static_cast<OpId>(run.ops.size()), run.outputs};
    }
    if (const std::optional<std::int64_t> id = parse_integer(until)) {
        return after_op(symbols, run, *id);
    }
    if (const auto id =
            until.starts_with(node_prefix) ? parse_integer(until.substr(node_prefix.size())) : std::nullopt) {
        return after_node(capture, *id);
    }
    return after_module(symbols, run,
                        until.substr(until.starts_with(module_prefix) ? module_prefix.size() : 0));
}

}  // namespace graphstep
