#pragma once

#include <map>
#include <memory>

#include "core/log/event.h"
#include "core/trace/finding.h"

namespace graphstep {

struct GraphFinding {
    Finding finding;
    /// The `CaptureEnd::file` of the graph that it is about, or empty.
    std::string file;
    /// It mostly repeats an error of another process, so it counts only if the run has none.
    bool is_from_launcher = false;
};

/// What the rules over a process's events share.
struct EventContext {
    struct Graph {
        std::string file;
        /// Of its latest replay; -1 before the first.
        std::int64_t replay_number = -1;
        StackId replay_stack = no_id;
    };

    /// The user's line in that stack, or an empty frame.
    Frame place(StackId stack) const;
    /// "train.py:12"
    std::string place_text(StackId stack) const;
    Consequence consequence(StackId stack, std::string message) const;
    GraphFinding& report(Finding finding, StackId stack, GraphId graph = no_id);

    const LogSymbols& names;
    /// It has taken in each event before the rules see it.
    std::map<GraphId, Graph> graphs;
    std::vector<GraphFinding> findings;
};

/// Is shown each event of a process in turn.
class EventRule {
public:
    virtual ~EventRule() = default;
    virtual void see(const Event& event, EventContext& context) = 0;
};

std::unique_ptr<EventRule> dead_input_rule();
std::unique_ptr<EventRule> lost_gradient_rule();
std::unique_ptr<EventRule> overwritten_output_rule();
/// `frozen-value` for an optimizer's settings, and `changed-input`.
std::unique_ptr<EventRule> changed_values_rule();
/// The findings that one event is enough for: `empty-graph`, `compile-skip`, `exception`, `not-checked` and
/// `not-recorded`.
std::unique_ptr<EventRule> single_event_rule();

}  // namespace graphstep
