#pragma once

#include <optional>

#include "core/analysis/rules/source_reader.h"
#include "core/trace/capture.h"

namespace graphstep {

/// Why a check ended before its last run had.
struct Failure {
    enum class Kind { exception, crash, timeout };
    Kind kind = Kind::exception;
    /// The exception's class.
    std::string type;
    /// The exception's text, or the signal's name.
    std::string message;
    std::vector<Frame> stack;
    /// The unfinished run, if the failure came during one.
    int run = no_id;
    /// The model got through the same call once it was told that no capture was under way.
    bool only_under_capture = false;
    /// It was stopped before its time was up.
    bool is_short_of_memory = false;
};

/// Sets the capture's findings, verdict and replayable parts from its runs and replays. docs/rules.md
/// describes each rule. Without `source`, causes are guessed from the order of events alone.
void judge(Capture& capture, const std::optional<Failure>& failure, SourceReader* source);

}  // namespace graphstep
