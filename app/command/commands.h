#pragma once

#include <optional>
#include <string>
#include <vector>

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
inline constexpr int interrupted = 130;
}  // namespace exit_status

struct CheckCommand {
    CheckOptions options;
    std::string output;
    std::string python;
    bool json = false;
};

struct RunCommand {
    std::vector<std::string> words;
    std::string output = "graphstep-run";
    std::string module;
    /// Only the numbers of runs, and whether to save tensors.
    CheckOptions options;
    bool emulate = true;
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
};

struct InfoCommand {
    std::string file;
    /// Nothing takes the cap that the capture was made with.
    std::optional<int> streams;
    bool json = false;
    bool nodes = false;
};

struct DoctorCommand {
    std::string python;
    bool json = false;
};

struct OpenCommand {
    /// A file, a target, or empty for the start page.
    std::string subject;
    /// A file to show below the first.
    std::string second;
    std::vector<std::string> imports;
    std::string python;
};

int run(CheckCommand command);
int run(const RunCommand& command);
int run(const ReplayCommand& command);
int run(const DiffCommand& command);
int run(const InfoCommand& command);
int run(const DoctorCommand& command);
int run(const ExportRequest& request);
int run(const OpenCommand& command);

}  // namespace graphstep
