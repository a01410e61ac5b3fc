// What was lately opened, captured or run, newest first.
#pragma once

#include <variant>

#include "core/trace/capture.h"
#include "views/run/launch.h"

namespace graphstep {

/// A file's path, a target with its options, or a command.
using Recent = std::variant<QString, CheckOptions, Launch>;

std::vector<Recent> recent_entries();
/// It takes the place of one with the same title and detail.
void add_recent(const Recent& entry);
/// Empty if nothing has been captured.
CheckOptions last_capture_options();

/// "model.gstep", "Capture model.py:make", "Run python train.py"
QString title_of(const Recent& entry);
/// Its folder.
QString detail_of(const Recent& entry);

}  // namespace graphstep
