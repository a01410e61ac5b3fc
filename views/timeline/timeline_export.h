#pragma once

#include <filesystem>

#include "core/trace/timeline.h"

namespace graphstep {

/// Writes a picture (.svg) or a Chrome trace (.json), by the extension. Throws `InputError`.
void export_timeline(const Timeline& timeline, const std::filesystem::path& path);

}  // namespace graphstep
