// Names for places in a capture that still hold after the model has been edited and captured again, when its
// ops and lines have other numbers.
#pragma once

#include "core/analysis/outline.h"
#include "core/trace/json.h"

namespace graphstep {

/// A line is known by its function and its text or, once that has been edited, by the lines around it.
struct LineAnchor {
    /// Without its folders.
    std::string file;
    std::string function;
    int line = 0;
    std::string text;
    std::string before;
    std::string after;
    /// How many of the function's lines that ran have this text.
    int copies = 1;
};

/// Which of several that are alike.
struct Occurrence {
    int index = 0;
    int count = 0;
};

/// An op, a module's call, or the group that begins with an op.
struct NodeAnchor {
    OutlineNode::Kind kind = OutlineNode::Kind::op;
    /// For messages: "add in blocks.1".
    std::string name;
    std::string module;
    bool backward = false;
    std::string operator_name;
    LineAnchor line;
    /// The texts of the lines that led to `line`.
    std::string callers;
    Occurrence on_line;
    Occurrence with_callers;
};

/// A tensor that a node takes or gives.
struct OperandAnchor {
    NodeAnchor node;
    std::string role;
};

GRAPHSTEP_DECLARE_JSON(LineAnchor);
GRAPHSTEP_DECLARE_JSON(Occurrence);
GRAPHSTEP_DECLARE_JSON(NodeAnchor);
GRAPHSTEP_DECLARE_JSON(OperandAnchor);

/// Makes anchors in a capture's main run, and finds there those of another capture. Where it cannot be sure,
/// it finds nothing.
class Anchors {
public:
    struct FoundOperand {
        NodeId node = no_id;
        /// Into `operands_of`.
        int operand = 0;
    };

    /// Both must outlive it.
    Anchors(const Capture& capture, const Outline& outline) : capture_(capture), outline_(outline) {}

    LineAnchor of_line(const Frame& line) const;
    NodeAnchor of_node(NodeId node) const;
    OperandAnchor of_operand(NodeId node, int operand) const;

    /// Null if there is none.
    const Frame* find(const LineAnchor& anchor) const;
    /// `no_id` if there is none.
    NodeId find(const NodeAnchor& anchor) const;
    std::optional<FoundOperand> find(const OperandAnchor& anchor) const;

private:
    /// In order, the ops on that line with the anchor's operator, module and pass. `line` is null for ops
    /// that have none.
    std::vector<OpId> ops_like(const NodeAnchor& anchor, const Frame* line) const;
    std::vector<OpId> with_callers(std::vector<OpId> ops, const std::string& callers) const;
    std::vector<NodeId> calls_like(const NodeAnchor& anchor) const;
    std::vector<const Frame*> lines_in(const LineAnchor& function) const;
    std::string callers_of(StackId stack) const;
    OpId find_op(const NodeAnchor& anchor) const;

    const Capture& capture_;
    const Outline& outline_;
};

}  // namespace graphstep
