#pragma once

#include <spdlog/fmt/ranges.h>

#include "core/log/event_file.h"
#include "core/rules/program/event_evaluator.h"

namespace graphstep {

/// Builds the log of a process by hand. Each event is at a line of train.py.
class LogBuilder {
public:
    LogBuilder() {
        names = {.symbols = {.operators = {{"aten::add"}}},
                 .streams = {{0, true}, {0, false}},
                 .threads = {"main"}};
        for (int line = 0; line < 100; ++line) {
            names.symbols.frames.push_back({"/home/train.py", line, "main"});
            names.symbols.stacks.push_back({no_id, line});
        }
    }

    LogBuilder& at(int line, Event::Detail what) {
        const auto number = std::ssize(events);
        events.push_back({number, 10 * number, 0, line, std::move(what)});
        return *this;
    }
    LogBuilder& capture(int line, GraphId graph, std::vector<GraphMemory> memory) {
        return at(line, CaptureBegin{graph, 1})
            .at(line,
                CaptureEnd{
                    .graph = graph, .file = "graph" + std::to_string(graph), .memory = std::move(memory)});
    }
    LogBuilder& replay(int line, GraphId graph = 0) { return at(line, Replay{graph, 0}); }

    std::vector<GraphFinding> findings() const {
        std::vector<GraphFinding> all;
        EventEvaluator rules(names);
        for (const Event& event : events) {
            std::ranges::copy(rules.see(event), std::back_inserter(all));
        }
        return all;
    }

    /// `file` is empty.
    void write(const std::filesystem::path& file, std::size_t events_per_chunk) const {
        LogWriter log(file);
        for (std::size_t first = 0; first < events.size(); first += events_per_chunk) {
            EventBuffer buffer;
            for (std::size_t index = first; index < std::min(first + events_per_chunk, events.size());
                 ++index) {
                buffer.add(events[index]);
            }
            log.add_chunk(ChunkKind::events, buffer.chunk(first == 0 ? names : LogSymbols()));
        }
        log.commit();
    }

    LogSymbols names;
    std::vector<Event> events;
};

/// "dead-input at 3 in graph0", for each finding.
inline std::string findings_of(const LogBuilder& log) {
    std::vector<std::string> lines;
    for (const GraphFinding& found : log.findings()) {
        lines.push_back(fmt::format("{} at {}{}", found.finding.rule, found.finding.stack.back().line,
                                    found.file.empty() ? "" : " in " + found.file));
    }
    return fmt::to_string(fmt::join(lines, "; "));
}

inline GraphMemory graph_input(AllocationId allocation, std::string name = "x") {
    return {allocation, std::move(name), 0, 1, true};
}

inline GraphMemory graph_output(AllocationId allocation, std::string gradient_of = {}) {
    return {allocation, "y", 0, 1, false, true, std::move(gradient_of)};
}

inline LogBuilder log_with_every_event() {
    LogBuilder log;
    log.at(1, Allocate{1, 0x7f0000000000, 512, 0, 1})
        .at(2, OpLaunch{0, 1, no_id, {{1, 8, 16, 4, {2, 2}, {2, 1}, 0}}, {{0, 4096, 4}}, true, 2})
        .at(3, RecordStream{1, 1})
        .at(4, EventRecord{1, 0})
        .at(5, EventWait{1, 1})
        .at(6, Synchronize{Synchronize::Scope::event, no_id, 1})
        .at(7, RangeBegin{RangeKind::step, "step 1"})
        .at(8, OptimizerSetting{0, 1, "lr", "0.1"})
        .capture(9, 0, {graph_input(1), graph_input(3), graph_output(2, "weight")})
        .at(10, RangeEnd{RangeKind::step})
        .at(11, VariableRebound{0, "x", 3, 4, true})
        .at(12, Free{1})
        .at(13, ReplayArguments{0, "float32[2]"})
        .replay(14)
        .at(15, OutputRead{0, 3, 2})
        .at(16, CompileDecision{"A region", "it mutates", CompileDecision::Kind::partition})
        .at(17, Gap{Gap::Cause::unsupported, 0, "It cannot.", "Do without."})
        .at(18, UncaughtException{"ValueError", "é", 1})
        .at(19, Uninitialized{4, 64})
        .at(20, UnseenWrite{4})
        .at(21, EventDestroy{1})
        .at(22, CudaError{"it is not permitted"})
        .at(23, ValueRead{0, 1, "scale", "1.0", ValueRead::Kind::advanced, true})
        .at(24, ValueChanged{0, 1, "2.0", true})
        .at(25, StateChanged{0, StateChanged::Kind::rebound, "hidden", 3, 4, 26, true})
        .at(26, CaptureCall{0, CaptureCall::Kind::compile})
        .at(26, CompiledFunction{0, "step", true})
        .at(26, CompiledWork{0, CompiledWork::Phase::warm_up})
        .at(26, CompiledRecording{0, 0, no_id, "the graph of step"})
        .at(26, CompiledOutputUse{0, 3, 4, true, true, true})
        .at(26, OutOfBounds{"It stores to offset 8."})
        .at(26, GraphPorts{0, {{"x", "float32[2]"}}, {{"y", "float32[]"}}})
        .at(26, ReplayOutputs{0, 1, {{-1.5, 2, 3}}})
        .at(26, NonFiniteResult{0, 1, 14, "y", true, NonFiniteResult::Origin::input, 0, "add", true, 2, 1,
                                true, "x", 1, 2, true})
        .at(26, ReplayNotKept{0, 1, "the disk is full"})
        .at(27, GraphDestroy{0})
        .at(28, ProcessEnd());
    return log;
}

}  // namespace graphstep
