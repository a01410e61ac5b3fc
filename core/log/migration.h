#pragma once

#include "core/log/database.h"
#include "core/trace/capture.h"

namespace graphstep {

/// Reads the tables of a file of format 1, 2 or 3, and throws unless they match their checksum.
Capture migrate_capture(Database& database);

}  // namespace graphstep
