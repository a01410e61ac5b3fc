#pragma once

#include <deque>
#include <set>

#include "core/analysis/diff/run_diff.h"
#include "core/base/text.h"
#include "core/rules/source_reader.h"

namespace graphstep {

/// A place in a run at which a rule has something to say.
struct EventLocation {
    int run = no_id;
    /// For something that Python did between ops, the op that follows it, or the last.
    OpId op = no_id;
    StackId stack = no_id;
    CallId call = no_id;
};

/// What the rules of one judgement share.
class RuleContext {
public:
    /// The capture must have a finished captured run.
    RuleContext(const Capture& judged, SourceReader* reader);

    const Capture& capture;
    const Symbols& symbols;
    SourceReader* const source;
    const int captured;
    /// The captured run, then the retraces that finished.
    std::vector<int> compared_runs;
    /// The captured run against each of those retraces.
    std::vector<RunDiff> retrace_diffs;
    /// Against each warm-up, unless the model behaves differently when it is not being captured.
    std::vector<RunDiff> warm_up_diffs;

    const Run& run(int index) const { return capture.runs[index]; }
    EventLocation location(int run, OpId op) const;
    EventLocation location(int run, const HostEvent& event) const;
    std::vector<Frame> stack_at(const EventLocation& where) const { return symbols.frames_of(where.stack); }
    /// An empty frame if there is none.
    Frame place(const EventLocation& where) const;

    /// The reference stays valid. Errors also keep the modules around `where` from being offered as
    /// replayable.
    Finding& report(const EventLocation& where, std::string_view rule, Severity severity, Evidence evidence,
                    std::string message, std::string fix);
    /// Adds a consequence, unless the finding already mentions that line.
    void fold(Finding& cause, const EventLocation& where, std::string message);
    void blame_modules(const EventLocation& where);

    std::deque<Finding> findings;
    std::set<ModuleId> blamed_modules;
};

/// How the user gives other inputs: "--inputs", "inputs=", or for a program's own calls, "the program
/// inputs".
std::string_view inputs_option(RecordingSource made_by);
bool is_optimizer_step(const std::vector<Frame>& stack);

inline bool is_error(const Finding& finding) {
    return finding.severity == Severity::error;
}

}  // namespace graphstep
