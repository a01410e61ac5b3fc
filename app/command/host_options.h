#pragma once

#include <CLI/CLI.hpp>

#include "core/run/run_program.h"

namespace graphstep {

/// `--host` and `--host-folder`.
void add_host_options(CLI::App& app, Host& host);
/// Those, and what `run` takes only with them.
void add_remote_run_options(CLI::App& app, RunOptions& command, Host& host);
/// Throws `InputError` if the flags that were given do not make sense. `python` is `--python`, if given.
Host chosen_host(const CLI::App& app, Host host, const std::string& python);
/// The options of `run` that the host's `run` is to be given.
std::vector<std::string> options_for_host(const CLI::App& run_app);

}  // namespace graphstep
