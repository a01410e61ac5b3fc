#include "core/rules/trip_counts.h"

#include <ranges>

namespace graphstep {
namespace {

/// By stack, the line of the loop's body that it passes through, or 0.
std::vector<int> body_lines(const Symbols& symbols, const ControlStatement& loop) {
    std::vector<int> lines;
    lines.reserve(symbols.stacks.size());
    for (const auto& [parent, frame] : symbols.stacks) {
        const int outer = parent == no_id ? 0 : lines[parent];
        lines.push_back(outer == 0 && loop.body.contain(symbols.frames[frame]) ? symbols.frames[frame].line
                                                                               : outer);
    }
    return lines;
}

int count_trips(const Run& run, const std::vector<int>& lines) {
    std::map<int, std::map<std::pair<OperatorId, StackId>, int>> counts_by_line;
    for (const Op& op : run.ops) {
        if (op.stack != no_id && !op.backward && lines[op.stack] != 0) {
            ++counts_by_line[lines[op.stack]][{op.operator_id, op.stack}];
        }
    }
    std::map<int, int> lines_by_count;
    for (const auto& [line, counts] : counts_by_line) {
        ++lines_by_count[std::ranges::min(counts | std::views::values)];
    }
    int trips = 0;
    int votes = 0;
    for (const auto& [count, agreeing] : lines_by_count) {
        // After a break, the lines above it have run once more than those below.
        const auto fewer = lines_by_count.find(count - 1);
        if (const int total = agreeing + (fewer != lines_by_count.end() ? fewer->second : 0); total > votes) {
            votes = total;
            trips = count;
        }
    }
    return trips;
}

}  // namespace

std::map<int, int> trip_counts(const Capture& capture, const ControlStatement& loop) {
    const std::vector<int> lines = body_lines(capture.symbols, loop);
    std::map<int, int> trips;
    for (int run = 0; run < std::ssize(capture.runs); ++run) {
        trips[run] = count_trips(capture.runs[run], lines);
    }
    return trips;
}

}  // namespace graphstep
