#pragma once

#include "core/run/run_program.h"

namespace graphstep {

/// `graphstep run --host`: this terminal's end of a program that runs elsewhere. Returns as `run_program`
/// does.
int run_on_host(const RunOptions& command);

}  // namespace graphstep
