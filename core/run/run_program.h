#pragma once

#include <string>
#include <vector>

#include "core/protocol/host.h"
#include "core/run/ci_results.h"

namespace graphstep {

struct RunOptions {
    std::vector<std::string> words;
    std::string output = "graphstep-run";
    std::string module;
    std::string function;
    /// How many calls of those to pass over.
    std::int64_t skip = 0;
    CiOptions ci;
    /// Only the numbers of runs, whether to save tensors, and the rank to imitate.
    CheckOptions options;
    bool emulate = true;
    /// As long as NCCL waits.
    double hang_limit_s = 600;
    /// For the events of each process.
    std::int64_t log_limit_bytes = 256'000'000;
    /// As `ReplaySelection` takes it.
    std::string keep_replays;
    Host host;
    /// For a host: NAME=VALUE pairs, and the options that its own `run` is given.
    std::vector<std::string> variables;
    std::vector<std::string> options_for_host;
};

/// What a baseline calls the program: its script, else its module, else its first word.
std::string program_name(const std::vector<std::string>& words);
/// `graphstep run` on this machine. Returns the exit status, and throws `InputError` on bad input.
int run_program(const RunOptions& command);

}  // namespace graphstep
