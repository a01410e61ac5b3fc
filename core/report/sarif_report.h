#pragma once

#include <filesystem>
#include <span>

#include "core/trace/json.h"

namespace graphstep {

/// SARIF 2.1.0. Files inside `root` are named relative to it. `notes` become the tool's notifications.
Json sarif_json(std::span<const Finding> findings, const std::filesystem::path& root,
                std::span<const std::string> notes, bool has_failed);

}  // namespace graphstep
