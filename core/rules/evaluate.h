#pragma once

#include <memory>
#include <span>

#include "core/rules/event_rule.h"
#include "core/rules/source_reader.h"
#include "core/trace/capture.h"

// Running the rules, and the verdict that follows from their findings.
namespace graphstep {

/// The one place that decides a verdict. `has_failed` says that the code did not get to its end, capture or
/// no capture.
Verdict verdict_of(std::span<const Finding> findings, bool has_failed = false);

/// Sets the capture's findings, verdict and replayable parts from the rest of it. Without `source`, causes
/// are guessed from the order of events alone.
void evaluate(Capture& capture, SourceReader* source);
/// For a finding that comes after `evaluate`, as one about the program's replays does.
void add_finding(Capture& capture, Finding finding);
/// The first finding for which CUDA would refuse the capture, or null.
const Finding* capture_refusal(std::span<const Finding> findings);

/// Runs the rules on the events of a process. Its findings depend on those events alone, so they are the same
/// while the program runs as when its log is read later. Its memory does not grow with the number of replays.
class EventEvaluator {
public:
    /// `names` must outlive it, and have what each event refers to by the time that it is seen.
    explicit EventEvaluator(const LogSymbols& names);

    /// Returns what this event has brought to light.
    std::vector<GraphFinding> see(const Event& event);

private:
    EventContext context_;
    std::vector<std::unique_ptr<EventRule>> rules_;
};

}  // namespace graphstep
