#pragma once

#include "tests/core/log_fixtures.h"

namespace graphstep {

/// Rows of a tensor that is 8 floats wide.
inline ByteRange rows(AllocationId allocation, std::int64_t first = 0, std::int64_t end = 4) {
    return {allocation, 32 * first, 32 * (end - first), 4, {end - first, 8}, {8, 1}};
}

/// Builds the log of a program whose tensors have 4 rows. Graphs are captured on stream 1.
class ProgramBuilder : public LogBuilder {
public:
    ProgramBuilder() { names.streams.push_back({0, false}); }

    /// Tensors with the same `block` have the same address.
    ProgramBuilder& allocate(int line, AllocationId id, int block = 0, int pool = 0) {
        return add(line, Allocate{id, static_cast<std::uint64_t>(512 * (block != 0 ? block : id)), 128,
                                  stream_, pool});
    }
    ProgramBuilder& on(StreamId stream) {
        stream_ = stream;
        return *this;
    }
    ProgramBuilder& op(int line, const std::string& name, std::vector<ByteRange> reads,
                       std::vector<ByteRange> writes, std::int64_t dims = 0) {
        names.symbols.operators.push_back({"aten::" + name});
        for (int position = 0; ByteRange& read : reads) {
            read.argument = position++;
        }
        const bool is_pointwise = name == "add" || name == "add_" || name == "neg" || name == "lerp_";
        return add(line, OpLaunch{static_cast<OperatorId>(names.symbols.operators.size()) - 1, stream_, open_,
                                  std::move(reads), std::move(writes), is_pointwise, dims});
    }
    ProgramBuilder& wait_for(int line, StreamId other) {
        ++event_;
        return add(line, EventRecord{event_, other}).add(line, EventWait{event_, stream_});
    }
    ProgramBuilder& begin(int line, GraphId graph = 0) {
        open_ = graph;
        return add(line, Synchronize{Synchronize::Scope::device, 0})
            .add(line, CaptureBegin{graph, 1, true})
            .on(1);
    }
    ProgramBuilder& end(int line, std::vector<GraphMemory> memory = {graph_input(1)},
                        std::string error = {}) {
        const GraphId graph = std::exchange(open_, no_id);
        return add(line, CaptureEnd{graph, "graph" + std::to_string(graph), std::move(error), false,
                                    std::move(memory)})
            .on(0);
    }
    ProgramBuilder& launch(int line, GraphId graph = 0) { return add(line, Replay{graph, stream_}); }
    ProgramBuilder& add(int line, Event::Detail what) {
        at(line, std::move(what));
        return *this;
    }
    /// The stack of that line then ends in a function of PyTorch's.
    ProgramBuilder& inside(int line, std::string function) {
        Symbols& symbols = names.symbols;
        symbols.frames.push_back(
            {.file = "/torch/library.py", .line = line, .function = std::move(function), .library = true});
        symbols.stacks.push_back({line, static_cast<int>(symbols.frames.size()) - 1});
        events.back().stack = static_cast<StackId>(symbols.stacks.size()) - 1;
        return *this;
    }

private:
    StreamId stream_ = 0;
    GraphId open_ = no_id;
    std::int64_t event_ = 0;
};

}  // namespace graphstep
