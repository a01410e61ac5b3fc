#pragma once

#include <string>

#include "core/log/capture_file.h"
#include "core/trace/json.h"

// What `graphstep info` says of a capture. The JSON fields are a public interface.
namespace graphstep {

Json info_json(const CaptureSummary& summary, const KeptReplay* replay = nullptr);
std::string info_text(const CaptureSummary& summary, const KeptReplay* replay = nullptr);

}  // namespace graphstep
