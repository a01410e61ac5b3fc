#pragma once

#include "core/log/event.h"
#include "core/trace/json.h"

namespace graphstep {

/// "op", "allocate", "event_wait", and so on.
std::string_view event_name(const Event& event);
/// A line of `graphstep info --events`. Its fields are a public interface.
Json event_json(const Event& event, const LogSymbols& names);

}  // namespace graphstep
