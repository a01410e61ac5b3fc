#pragma once

#include <algorithm>
#include <string>

#include "core/trace/capture.h"

namespace graphstep {

/// Builds captures by hand. Every op reads the tensor that the op before it made.
class CaptureBuilder {
public:
    CaptureBuilder& run(RunKind kind = RunKind::capture) {
        Run& added = capture.runs.emplace_back();
        added.kind = kind;
        added.finished = true;
        added.storages.push_back({.origin = StorageOrigin::input, .bytes = 16});
        added.tensors.push_back({0, "float32", 0, {4}, {1}});
        added.inputs.push_back({"input.0", "args[0]", 0});
        capture.main_run = capture.captured_run();
        return *this;
    }

    /// `module` is a path such as "a"; consecutive ops with the same one share a call.
    CaptureBuilder& op(const std::string& name, int line, const Argument& constant = {},
                       std::int64_t size = 4, const std::string& module = {}) {
        Run& current = capture.runs.back();
        const auto id = static_cast<OpId>(current.ops.size());
        current.storages.push_back({.bytes = 4 * size, .first_op = id});
        current.tensors.push_back({id + 1, "float32", 0, {size}, {1}});
        const FrameId frame = intern(capture.symbols.frames, Frame{"/home/model.py", line, "forward"});
        current.add_op({.operator_id = intern(capture.symbols.operators,
                                              Operator{"aten::" + name, "", {"self", "other"}}),
                        .arguments = {{TensorRef{id}}, constant},
                        .results = {{TensorRef{id + 1}}},
                        .reads = {id},
                        .writes = {id + 1},
                        .stack = intern(capture.symbols.stacks, StackNode{no_id, frame}),
                        .call = call_for(module, id),
                        .finished = true},
                       {10 * id, 7});
        current.duration_ns = 10 * (id + 1);
        return *this;
    }

    Capture capture;

private:
    template <typename Row>
    static std::int32_t intern(std::vector<Row>& table, const Row& row) {
        const auto found = std::ranges::find(table, row);
        const auto id = static_cast<std::int32_t>(found - table.begin());
        if (found == table.end()) {
            table.push_back(row);
        }
        return id;
    }

    CallId call_for(const std::string& module, OpId op) {
        if (module.empty()) {
            return no_id;
        }
        ChunkedVector<ModuleCall>& calls = capture.runs.back().calls;
        const ModuleId id = intern(capture.symbols.modules, Module{module, "Block"});
        if (calls.empty() || calls.back().module != id || calls.back().end_op != op) {
            calls.push_back({no_id, id, op});
        }
        calls.edit_back().end_op = op + 1;
        return static_cast<CallId>(calls.size()) - 1;
    }
};

}  // namespace graphstep
