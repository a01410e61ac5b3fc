#pragma once

#include <CLI/CLI.hpp>

#include "core/export/export_request.h"

namespace graphstep {

/// Adds the export command, with all of its options but --streams.
CLI::App* add_export(CLI::App& app, ExportRequest& request);

}  // namespace graphstep
