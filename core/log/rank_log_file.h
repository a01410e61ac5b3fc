#pragma once

#include <filesystem>

#include "core/trace/json.h"
#include "core/trace/rank_log.h"

// A rank's log is lines of JSON. docs/protocol.md lists them.
namespace graphstep {

GRAPHSTEP_DECLARE_JSON(CollectiveSite);
GRAPHSTEP_DECLARE_JSON(RankPause);
GRAPHSTEP_DECLARE_JSON(RankEnding);

std::string rank_log_line(const char* key, const Json& value);
/// A last line without its end is left out. Throws `InputError`.
RankLog read_rank_log(const std::filesystem::path& file);

}  // namespace graphstep
