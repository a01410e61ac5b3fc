#pragma once

#include <string>

#include "core/trace/json.h"

// A check's result in the forms that people and programs read. The JSON fields are a public interface.
namespace graphstep {

Json finding_json(const Finding& finding);
Json check_json(const Capture& capture);
/// For a terminal: the findings alone, and with the verdict.
std::string findings_text(const Capture& capture, bool with_accepted = true);
/// Empty if there are none. `file` is what to call the capture.
std::string kept_replays_text(const Capture& capture, const std::string& file);
std::string check_text(const Capture& capture, bool with_accepted = true);

}  // namespace graphstep
