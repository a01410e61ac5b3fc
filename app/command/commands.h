#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/export/export_request.h"
#include "core/protocol/host.h"
#include "core/run/ci_results.h"
#include "core/run/exit_status.h"

// Each command returns its exit status, and throws `InputError` on bad input.
namespace graphstep {

struct CheckCommand {
    CheckOptions options;
    std::string output;
    std::string python;
    bool json = false;
    Host host;
    CiOptions ci;
};

struct CopyCommand {
    std::string file;
    std::string destination;
    bool with_tensors = true;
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
    bool runs_kernels = false;
    /// Instead of saving anything, look for the first kernel that differs from PyTorch's own ops.
    bool against_eager = false;
    std::vector<std::string> imports;
    std::string python;
    Host host;
};

struct DiffCommand {
    std::string left;
    std::string right;
    bool json = false;
    bool values = true;
    bool by_steps = true;
    std::optional<double> rtol;
    std::optional<double> atol;
    bool runs_kernels = false;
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
    bool events = false;
    bool ops = false;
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
    std::string file_or_target;
    /// Further ranks, or folders of further nodes.
    std::vector<std::string> more_files;
    /// A file to show below the first.
    std::string second;
    bool runs_kernels = false;
    std::vector<std::string> imports;
    std::string python;
    Host host;
};

int run(CheckCommand command);
int run(const CopyCommand& command);
int run(const ReplayCommand& command);
int run(const DiffCommand& command);
int run(InfoCommand command);
int run(const DoctorCommand& command);
int run(const ExportRequest& request);
int run(OpenCommand command);

}  // namespace graphstep
