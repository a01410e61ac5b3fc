#pragma once

#include <span>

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
/// One that `explains_failure` takes the place of the finding for the error that ended the capture.
void add_finding(Capture& capture, Finding finding, bool explains_failure = false);
/// The first finding for which CUDA would refuse the capture, or null.
const Finding* capture_refusal(std::span<const Finding> findings);

}  // namespace graphstep
