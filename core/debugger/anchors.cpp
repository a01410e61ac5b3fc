#include "core/debugger/anchors.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/analysis/operands.h"
#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

using Kind = OutlineNode::Kind;

std::string file_name_of(const Frame& frame) {
    return frame.file.substr(frame.file.rfind('/') + 1);
}

std::string code_of(const Capture& capture, const std::string& file, int line) {
    const std::string text = source_line(capture, file, line);
    return std::string(trimmed(std::string_view(text).substr(0, text.find("  #"))));
}

/// The nearest line of code above or below.
std::string neighbour_of(const Capture& capture, const Frame& frame, int direction) {
    constexpr int most_lines = 5;
    for (int distance = 1; distance <= most_lines; ++distance) {
        if (std::string text = code_of(capture, frame.file, frame.line + direction * distance);
            !text.empty() && !text.starts_with('#')) {
            return text;
        }
    }
    return {};
}

Occurrence occurrence_of(const auto& all, auto one) {
    return {static_cast<int>(std::ranges::find(all, one) - all.begin()), static_cast<int>(all.size())};
}

/// `no_id` unless there are as many as before or, with `may_differ`, enough.
int at_occurrence(const std::vector<int>& all, Occurrence occurrence, bool may_differ) {
    return occurrence.index >= 0 && occurrence.index < std::ssize(all) &&
                   (may_differ || std::ssize(all) == occurrence.count)
               ? all[occurrence.index]
               : no_id;
}

}  // namespace

GRAPHSTEP_DEFINE_JSON(LineAnchor, file, function, line, text, before, after, copies)
GRAPHSTEP_DEFINE_JSON(Occurrence, index, count)
GRAPHSTEP_DEFINE_JSON(NodeAnchor, kind, name, module, backward, operator_name, line, callers, on_line,
                      with_callers)
GRAPHSTEP_DEFINE_JSON(OperandAnchor, node, role)

std::vector<const Frame*> Anchors::lines_in(const LineAnchor& function) const {
    std::vector<const Frame*> lines;
    for (const Frame& frame : capture_.symbols.frames) {
        if (frame.function == function.function && file_name_of(frame) == function.file) {
            lines.push_back(&frame);
        }
    }
    return lines;
}

LineAnchor Anchors::of_line(const Frame& line) const {
    LineAnchor anchor{file_name_of(line),
                      line.function,
                      line.line,
                      code_of(capture_, line.file, line.line),
                      neighbour_of(capture_, line, -1),
                      neighbour_of(capture_, line, 1)};
    anchor.copies =
        static_cast<int>(std::ranges::count(lines_in(anchor), anchor.text, [&](const Frame* other) {
            return code_of(capture_, other->file, other->line);
        }));
    return anchor;
}

const Frame* Anchors::find(const LineAnchor& anchor) const {
    std::vector<std::pair<const Frame*, LineAnchor>> lines;
    std::ranges::transform(lines_in(anchor), std::back_inserter(lines),
                           [this](const Frame* line) { return std::pair(line, of_line(*line)); });
    // Each test is less sure than the last. The first that any line passes must leave only one.
    for (int level = 0; level < 5; ++level) {
        std::vector<const Frame*> found;
        for (const auto& [frame, now] : lines) {
            // If a copy has gone, that may have been the line.
            const bool same_text = now.text == anchor.text && now.copies >= anchor.copies;
            const int same_sides =
                (now.before == anchor.before ? 1 : 0) + (now.after == anchor.after ? 1 : 0);
            if (std::array{same_text && same_sides == 2 && now.line == anchor.line,
                           same_text && same_sides == 2, same_text && same_sides == 1, same_text,
                           same_sides == 2 && !anchor.text.empty()}
                    .at(level)) {
                found.push_back(frame);
            }
        }
        if (!found.empty()) {
            return found.size() == 1 ? found.front() : nullptr;
        }
    }
    return nullptr;
}

std::string Anchors::callers_of(StackId stack) const {
    const std::vector<Frame> frames = capture_.symbols.frames_of(stack);
    std::string text;
    for (const Frame& frame : frames) {
        text += frame.library || &frame == user_frame(frames)
                    ? ""
                    : code_of(capture_, frame.file, frame.line) + "\n";
    }
    return text;
}

std::vector<OpId> Anchors::ops_like(const NodeAnchor& anchor, const Frame* line) const {
    const Run& run = capture_.main();
    const Symbols& symbols = capture_.symbols;
    std::vector<bool> is_wanted;
    is_wanted.reserve(symbols.operators.size());
    for (const Operator& called : symbols.operators) {
        is_wanted.push_back(called.full_name() == anchor.operator_name);
    }
    std::vector<OpId> ops;
    for (OpId id = 0; id < std::ssize(run.ops); ++id) {
        if (const Op& op = run.ops[id]; is_wanted[op.operator_id] && op.backward == anchor.backward &&
                                        user_frame(symbols, source_stack(run, op)) == line &&
                                        module_path(symbols, run, op.call) == anchor.module) {
            ops.push_back(id);
        }
    }
    return ops;
}

std::vector<OpId> Anchors::with_callers(std::vector<OpId> ops, const std::string& callers) const {
    std::map<StackId, bool> matches;
    std::erase_if(ops, [&](OpId op) {
        const auto [entry, is_new] =
            matches.try_emplace(source_stack(capture_.main(), capture_.main().ops[op]));
        entry->second = is_new ? callers_of(entry->first) == callers : entry->second;
        return !entry->second;
    });
    return ops;
}

std::vector<NodeId> Anchors::calls_like(const NodeAnchor& anchor) const {
    std::vector<NodeId> calls;
    for (NodeId id = 1; id < std::ssize(outline_.nodes); ++id) {
        if (const OutlineNode& node = outline_[id];
            node.kind == Kind::module && node.detail.get() == anchor.operator_name &&
            capture_.main().ops[node.first_op].backward == anchor.backward &&
            module_path(capture_.symbols, capture_.main(), node.call) == anchor.module) {
            calls.push_back(id);
        }
    }
    return calls;
}

NodeAnchor Anchors::of_node(NodeId id) const {
    const OutlineNode& node = outline_[outline_[id].kind == Kind::kernel ? outline_[id].parent : id];
    const Run& run = capture_.main();
    const Op& op = run.ops[node.first_op];
    NodeAnchor anchor{
        .kind = node.kind,
        .module = module_path(capture_.symbols, run, node.kind == Kind::module ? node.call : op.call),
        .backward = op.backward};
    if (node.kind == Kind::module) {
        anchor.name = anchor.module.empty() ? node.title.get() : anchor.module;
        anchor.operator_name = node.detail.get();
        anchor.on_line = occurrence_of(calls_like(anchor), id);
        return anchor;
    }
    const Frame* line = user_frame(capture_.symbols, source_stack(run, op));
    anchor.name = node.title.get() + (!anchor.module.empty() ? " in " + anchor.module
                                      : line != nullptr      ? " at " + line->short_location()
                                                             : "");
    anchor.operator_name = capture_.symbols.operators[op.operator_id].full_name();
    anchor.line = line != nullptr ? of_line(*line) : LineAnchor();
    anchor.callers = callers_of(source_stack(run, op));
    const std::vector<OpId> alike = ops_like(anchor, line);
    anchor.on_line = occurrence_of(alike, node.first_op);
    anchor.with_callers = occurrence_of(with_callers(alike, anchor.callers), node.first_op);
    return anchor;
}

OpId Anchors::find_op(const NodeAnchor& anchor) const {
    const Frame* line = anchor.line.file.empty() ? nullptr : find(anchor.line);
    if (line == nullptr && !anchor.line.file.empty()) {
        return no_id;
    }
    // With the same code, there are more or fewer only because a loop is longer or shorter.
    const bool same_text =
        line != nullptr && !anchor.line.text.empty() && of_line(*line).text == anchor.line.text;
    const std::vector<OpId> alike = ops_like(anchor, line);
    const std::vector<OpId> called_alike = with_callers(alike, anchor.callers);
    return !called_alike.empty() ? at_occurrence(called_alike, anchor.with_callers, same_text)
                                 : at_occurrence(alike, anchor.on_line, false);
}

NodeId Anchors::find(const NodeAnchor& anchor) const {
    if (anchor.kind == Kind::module) {
        return at_occurrence(calls_like(anchor), anchor.on_line, false);
    }
    const OpId op = find_op(anchor);
    NodeId node = op == no_id ? no_id : outline_.node_of_op[op];
    while (node > Outline::root && outline_[node].kind != anchor.kind) {
        node = outline_[node].parent;
    }
    return node == Outline::root ? no_id : node;
}

OperandAnchor Anchors::of_operand(NodeId node, int operand) const {
    const std::vector<Operand> operands = operands_of(capture_.symbols, capture_.main(), outline_[node]);
    return {of_node(node), operand < std::ssize(operands) ? operands[operand].role : ""};
}

std::optional<Anchors::FoundOperand> Anchors::find(const OperandAnchor& anchor) const {
    const NodeId node = find(anchor.node);
    if (node == no_id) {
        return std::nullopt;
    }
    const std::vector<Operand> operands = operands_of(capture_.symbols, capture_.main(), outline_[node]);
    const auto operand = std::ranges::find(operands, anchor.role, &Operand::role);
    return operand == operands.end()
               ? std::nullopt
               : std::optional(FoundOperand{node, static_cast<int>(operand - operands.begin())});
}

}  // namespace graphstep
