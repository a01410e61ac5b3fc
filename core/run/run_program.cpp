#include "core/run/run_program.h"

#include <sys/stat.h>

#include <cstdlib>

#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/base/messages.h"
#include "core/base/text.h"
#include "core/base/torchrun_variables.h"
#include "core/run/exit_status.h"
#include "core/run/run_folder.h"
#include "core/run/watched_process.h"

namespace graphstep {
namespace {

ino_t inode_of(const std::string& file) {
    struct stat status{};
    return ::stat(file.c_str(), &status) == 0 ? status.st_ino : 0;
}

/// Every Python that the command starts finds graphstep's sitecustomize first, which does the rest.
std::map<std::string, std::string> watching_variables(const RunOptions& command, const RunFolder& folder) {
    const std::filesystem::path startup = python_package_folder() / "_startup";
    if (!std::filesystem::exists(startup)) {
        throw InputError("this graphstep was built without its engine ({} is missing)", startup.string());
    }
    const char* earlier = std::getenv("PYTHONPATH");
    const Json settings{{"module", command.module},
                        {"function", command.function},
                        {"skip", command.skip},
                        {"warm_ups", command.options.warm_ups},
                        {"retraces", command.options.retraces},
                        {"save_tensors", command.options.save_tensors},
                        {"emulate", command.emulate},
                        {"world_size", command.options.world_size},
                        {"rank", command.options.rank},
                        {"folder", folder.path()},
                        {"log_limit_bytes", command.log_limit_bytes},
                        {"keep_replays", command.keep_replays},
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

}  // namespace

std::string program_name(const std::vector<std::string>& words) {
    for (std::size_t index = 1; index < words.size(); ++index) {
        if (words[index - 1] == "-m" || words[index].ends_with(".py")) {
            return std::filesystem::path(words[index]).filename();
        }
    }
    return std::filesystem::path(words.at(0)).filename();
}

int run_program(const RunOptions& command) {
    if (command.words.empty()) {
        throw InputError("give the command after --, as in graphstep run -- python train.py");
    }
    if (const ReplaySelection selection(command.keep_replays);
        !command.options.save_tensors && !selection.is_none() && !trimmed(command.keep_replays).empty()) {
        throw InputError("a kept replay is its tensors, so --keep-replays cannot go with --no-tensors");
    }
    if (command.skip > 0 && command.module.empty() && command.function.empty()) {
        throw InputError("--skip needs --module or --function, whose calls it passes over");
    }
    CiResults results(command.ci, program_name(command.words));
    RunFolder folder(command.output, command.words, results);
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
    RunOutcome& outcome = folder.outcome;
    outcome.module.name = command.module;
    outcome.function.name = command.function;
    outcome.command = report.command;
    outcome.has_ranks = !report.ranks.empty();
    outcome.has_left_nothing = report.captures.empty() && report.findings.empty() && ending->succeeded;
    for (Finding& finding : evaluate_run(outcome)) {
        folder.add_finding(std::move(finding));
    }
    folder.write_report();
    // Standard output is the program's alone.
    std::fputs(("\n" + folder.text()).c_str(), stderr);
    print_message(fmt::format(
        "the program {}; {}{}, {}", report.ending, count_text(std::ssize(report.captures), "capture"),
        report.emulated ? " on the virtual GPU" : "",
        folder.report_problem.empty() ? "listed in " + (command.output / folder.report_name()).string()
                                      : "but the report is incomplete: " + folder.report_problem));
    if (ending->interrupted) {
        return exit_status::interrupted;
    }
    if (!outcome.startup_problem.empty() || (ending->succeeded && outcome.lacks_chosen_calls())) {
        return exit_status::bad_input;
    }
    return results.finish(report.all_findings(), !ending->succeeded, report.folder);
}

}  // namespace graphstep
