#pragma once

#include <memory>

#include "core/rules/program/program_state.h"
#include "core/trace/finding.h"

namespace graphstep {

struct GraphFinding {
    Finding finding;
    /// The `CaptureEnd::file` of the graph that it is about, or empty.
    std::string file;
    /// It mostly repeats an error of another process, so it counts only if the run has none.
    bool is_from_launcher = false;
    /// It gives the cause of the error that ended the capture, and takes that one's place.
    bool explains_failure = false;
    GraphId graph = no_id;
};

/// What the rules over a process's events share.
class EventContext : public ProgramState {
public:
    using ProgramState::ProgramState;

    /// The user's line in that stack, or an empty frame.
    Frame place(StackId stack) const;
    /// "train.py:12"
    std::string place_text(StackId stack) const;
    /// Whether the stack has a frame of a function of PyTorch's with that name.
    bool is_inside(StackId stack, std::string_view function) const;
    bool is_in_backward(StackId stack) const { return is_inside(stack, "_engine_run_backward"); }
    /// The program's name for it, or "the tensor made at train.py:3".
    std::string tensor_text(AllocationId id) const;
    /// "the graph captured at train.py:12"
    std::string graph_text(GraphId graph);
    /// "the default stream", "stream 2"
    std::string stream_text(StreamId stream) const;
    std::string_view op_name(OperatorId id) const { return names.symbols.operators[id].short_name(); }

    Consequence consequence(StackId stack, std::string message) const;
    /// A finding about a graph is given the number of its latest replay.
    GraphFinding& report(Finding finding, StackId stack, GraphId graph = no_id);

    std::vector<GraphFinding> findings;
    /// The graphs and allocations whose fault has been reported, so that its effects are not.
    std::set<GraphId> explained_graphs;
    std::set<AllocationId> explained_memory;
};

/// Is shown each event of a process in turn.
class EventRule {
public:
    virtual ~EventRule() = default;
    virtual void see(const Event& event, EventContext& context) = 0;
    /// A rule reports a line once, until this is called.
    virtual void forget_reported_lines() {}
    /// Without every wait, most rules would take right code for wrong.
    virtual bool needs_stream_order() const { return true; }
};

// Each is in the file of its name, which says what it finds.
std::unique_ptr<EventRule> capture_errors_rule();
std::unique_ptr<EventRule> races_rule();
std::unique_ptr<EventRule> shared_pool_rule();
std::unique_ptr<EventRule> overwritten_activations_rule();
std::unique_ptr<EventRule> dead_input_rule();
std::unique_ptr<EventRule> overwritten_output_rule();
std::unique_ptr<EventRule> lost_gradient_rule();
std::unique_ptr<EventRule> overwritten_gradient_rule();
std::unique_ptr<EventRule> unzeroed_gradient_rule();
std::unique_ptr<EventRule> unset_values_rule();
std::unique_ptr<EventRule> frozen_python_rule();
std::unique_ptr<EventRule> changed_values_rule();
std::unique_ptr<EventRule> captured_state_rule();
std::unique_ptr<EventRule> warm_up_value_rule();
std::unique_ptr<EventRule> warm_up_statistics_rule();
std::unique_ptr<EventRule> compiled_outputs_rule();
std::unique_ptr<EventRule> compile_decisions_rule();
std::unique_ptr<EventRule> non_finite_rule();
std::unique_ptr<EventRule> single_events_rule();

}  // namespace graphstep
