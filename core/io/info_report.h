#pragma once

#include <string>

#include "core/trace/json.h"

// What `graphstep info` says of a capture. The JSON fields are a public interface.
namespace graphstep {

Json info_json(const Capture& capture, int stream_cap);
std::string info_text(const Capture& capture, int stream_cap);

}  // namespace graphstep
