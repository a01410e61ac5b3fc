#pragma once

#include <CLI/CLI.hpp>

#include "core/run/ci_results.h"

namespace graphstep {

void add_ci_options(CLI::App& app, CiOptions& options);
/// After parsing: gives the command the options of `[tool.graphstep]` in the nearest pyproject.toml, where
/// its command line has not. `python` reads the file. Throws `InputError`.
void apply_project_settings(CLI::App& command, const std::string& python);

}  // namespace graphstep
