#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/protocol/host.h"
#include "core/report/export_request.h"

// Each command returns its exit status, and throws `InputError` on bad input.
namespace graphstep {

namespace exit_status {
inline constexpr int success = 0;
inline constexpr int not_replayable = 1;
inline constexpr int different = 1;
inline constexpr int cannot_check = 1;
inline constexpr int bad_input = 2;
inline constexpr int model_failed = 3;
inline constexpr int not_checked = 4;
inline constexpr int interrupted = 130;
}  // namespace exit_status

struct CheckCommand {
    CheckOptions options;
    std::string output;
    std::string python;
    bool json = false;
    Host host;
};

struct RunCommand {
    std::vector<std::string> words;
    std::string output = "graphstep-run";
    std::string module;
    /// Only the numbers of runs, whether to save tensors, and the rank to imitate.
    CheckOptions options;
    bool emulate = true;
    /// As long as NCCL waits.
    double hang_limit_s = 600;
    Host host;
    /// For a host: NAME=VALUE pairs, and the options that its own `run` is given.
    std::vector<std::string> variables;
    std::vector<std::string> options_for_host;
};

struct ReplayCommand {
    std::string file;
    std::string save;
    std::string script;
    std::vector<std::string> inputs;
    int replays = 1;
    /// 0 for as many as the graph can use.
    int streams = 1;
    std::string until;
    std::vector<std::string> imports;
    std::string python;
    Host host;
};

struct DiffCommand {
    std::string left;
    std::string right;
    bool json = false;
    bool values = true;
    std::optional<double> rtol;
    std::optional<double> atol;
    std::vector<std::string> imports;
    std::string python;
    Host host;
};

struct InfoCommand {
    std::string file;
    /// Nothing takes the cap that the capture was made with.
    std::optional<int> streams;
    bool json = false;
    bool nodes = false;
    /// Further ranks, or folders of further nodes.
    std::vector<std::string> more_files;
};

struct DoctorCommand {
    std::string python;
    bool json = false;
    Host host;
};

struct OpenCommand {
    /// A file, a target, or empty for the start page.
    std::string subject;
    /// Further ranks, or folders of further nodes.
    std::vector<std::string> more_files;
    /// A file to show below the first.
    std::string second;
    std::vector<std::string> imports;
    std::string python;
    Host host;
};

int run(CheckCommand command);
int run(const RunCommand& command);
int run_on_host(const RunCommand& command);
int run(const ReplayCommand& command);
int run(const DiffCommand& command);
int run(InfoCommand command);
int run(const DoctorCommand& command);
int run(const ExportRequest& request);
int run(OpenCommand command);

}  // namespace graphstep
