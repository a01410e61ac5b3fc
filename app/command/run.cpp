#include <spdlog/fmt/ranges.h>
#include <sys/stat.h>

#include <cstdlib>

#include "app/command/commands.h"
#include "app/command/run_folder.h"
#include "app/command/terminal.h"
#include "app/command/watched_process.h"
#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/base/text.h"
#include "core/base/torchrun_variables.h"

namespace graphstep {
namespace {

ino_t inode_of(const std::string& file) {
    struct stat status{};
    return ::stat(file.c_str(), &status) == 0 ? status.st_ino : 0;
}

/// Every Python that the command starts finds graphstep's sitecustomize first, which does the rest.
std::map<std::string, std::string> watching_variables(const RunCommand& command, const RunFolder& folder) {
    const std::filesystem::path startup = python_package_folder() / "_startup";
    if (!std::filesystem::exists(startup)) {
        throw InputError("this graphstep was built without its engine ({} is missing)", startup.string());
    }
    const char* earlier = std::getenv("PYTHONPATH");
    const Json settings{{"module", command.module},
                        {"warm_ups", command.options.warm_ups},
                        {"retraces", command.options.retraces},
                        {"save_tensors", command.options.save_tensors},
                        {"emulate", command.emulate},
                        {"world_size", command.options.world_size},
                        {"rank", command.options.rank},
                        {"local_events", folder.local_events()},
                        {"local_events_inode", inode_of(folder.local_events())}};
    std::map<std::string, std::string> variables{
        {"GRAPHSTEP_RUN", folder.inbox()},
        {"GRAPHSTEP_RUN_SETTINGS", json_text(settings)},
        {"PYTHONPATH",
         startup.string() + (earlier != nullptr && *earlier != '\0' ? std::string(":") + earlier : "")}};
    // A program may read them before it imports PyTorch.
    if (command.options.world_size > 1) {
        variables.merge(torchrun_variables(command.options.rank, command.options.world_size));
    }
    return variables;
}

Finding unmatched_module(const RunCommand& command, const RunFolder& folder) {
    return {.rule = "no-such-module",
            .message = fmt::format("The program called no module whose class or path is {}.", command.module),
            .fix = folder.near_names.empty()
                       ? "It called none at all. Calls of forward() itself, and calls inside a capture, do "
                         "not count."
                       : fmt::format("The nearest names are {}.", fmt::join(folder.near_names, ", "))};
}

Finding nothing_captured(const RunFolder& folder) {
    Finding finding{.rule = "no-capture", .severity = Severity::warning};
    if (!folder.report().ranks.empty()) {
        finding.message = "No rank called a module that has parameters, so none has a step to capture.";
        finding.fix = "Nothing, if it has no model: the ranks' collectives were compared all the same.";
        return finding;
    }
    finding.message = folder.watched ? "The program made no CUDA graph capture."
                                     : "Nothing was captured, since no Python imported PyTorch under watch.";
    finding.fix = folder.watched
                      ? "To see whether one of its modules could be captured, give --module NAME."
                      : "graphstep joins Python through PYTHONPATH. Run it without -I, -E and -S, and "
                        "add to PYTHONPATH instead of replacing it.";
    return finding;
}

}  // namespace

int run(const RunCommand& command) {
    if (command.words.empty()) {
        throw InputError("give the command after --, as in graphstep run -- python train.py");
    }
    RunFolder folder(command.output, command.words);
    WatchedProcess process(command.words, watching_variables(command, folder));
    folder.write_report();
    std::optional<WatchedProcess::Ending> ending;
    bool hung = false;
    while (!(ending = process.wait())) {
        folder.collect();
        if (folder.job_hangs(command.hang_limit_s)) {
            hung = true;
            print_message("the job hangs in a collective, so it is ended");
            process.end();
        }
    }
    if (hung) {
        ending = {.text = "hung"};
    }
    if (const int leftovers = process.end_leftovers(ending->interrupted || hung); leftovers > 0) {
        print_message("ended " + count_text(leftovers, "process", "processes") +
                      " that the program left running");
    }
    folder.close(ending->interrupted ? "was interrupted" : ending->text, ending->succeeded,
                 ending->interrupted);

    const RunReport& report = folder.report();
    const bool unmatched = !command.module.empty() && folder.watched && !folder.module_matched;
    if (!folder.obstacle.empty()) {
        folder.add_finding({.rule = "not-recorded", .message = "The engine cannot run: " + folder.obstacle});
    } else if (unmatched) {
        folder.add_finding(unmatched_module(command, folder));
    } else if (report.captures.empty() && report.findings.empty() && ending->succeeded) {
        folder.add_finding(nothing_captured(folder));
    }
    folder.write_report();
    // Standard output is the program's alone.
    std::fputs(("\n" + folder.text()).c_str(), stderr);
    print_message(fmt::format(
        "the program {}; {}{}, {}", report.ending, count_text(std::ssize(report.captures), "capture"),
        report.emulated ? " on the virtual GPU" : "",
        folder.report_problem.empty() ? "listed in " + (command.output / folder.report_name()).string()
                                      : "but the report is incomplete: " + folder.report_problem));
    return ending->interrupted        ? exit_status::interrupted
           : !folder.obstacle.empty() ? exit_status::bad_input
           : !ending->succeeded       ? exit_status::model_failed
           : unmatched                ? exit_status::bad_input
           : report.has_error()       ? exit_status::not_replayable
           : report.has_gap()         ? exit_status::not_checked
                                      : exit_status::success;
}

}  // namespace graphstep
