#include "app/command/commands.h"
#include "app/command/imports.h"
#include "app/command/window_program.h"
#include "core/base/error.h"
#include "core/export/job_files.h"
#include "core/log/capture_file.h"
#include "core/log/event_file.h"
#include "core/protocol/check_job.h"
#include "core/report/run_names.h"

namespace graphstep {

namespace {

void refuse_unless_readable(const Paths& paths) {
    if (const Paths folders = run_folders(paths); !folders.empty()) {
        read_nodes(folders);
    } else if (names_a_job(paths)) {
        find_job_files(paths, terminal_progress("Reading the ranks"));
    } else if (kind_of_file(paths.front()) == FileKind::capture && !is_process_log(paths.front())) {
        const CaptureReader refuses_damage(paths.front());
    }
}

}  // namespace

int run(OpenCommand command) {
    for (std::string* name : {&command.file_or_target, &command.second}) {
        if (std::error_code missing; !std::filesystem::exists(*name, missing)) {
            *name = resolve_rank(*name);
        }
    }
    if (std::error_code missing; command.host || std::filesystem::exists(command.file_or_target, missing)) {
        command.file_or_target = with_default_function(command.file_or_target);
    }
    Paths paths{command.file_or_target};
    paths.insert(paths.end(), command.more_files.begin(), command.more_files.end());
    std::vector<std::string> arguments;
    if (command.host) {
        arguments = {"--host=" + command.host.name, "--host-python=" + command.host.interpreter(),
                     "--host-folder=" + (command.host.folder.empty() ? "." : command.host.folder)};
    } else if (!command.python.empty()) {
        arguments.push_back("--python=" + command.python);
    }
    for (const std::string& module : command.imports) {
        arguments.push_back("--import=" + module);
    }
    if (command.runs_kernels) {
        arguments.emplace_back("--run-kernels");
    }
    std::error_code ignored;
    const auto [capture, wanted] = split_run(command.file_or_target);
    const bool names_replay =
        wanted.starts_with("replay-") && std::filesystem::exists(capture, ignored) && paths.size() == 1;
    if (names_replay) {
        find_kept_replay(CaptureReader(capture).read_summary().capture, capture, wanted);
    } else if (std::filesystem::exists(command.file_or_target, ignored)) {
        refuse_unless_readable(paths);
    } else if (command.file_or_target.find(':') != std::string::npos) {
        if (!command.more_files.empty()) {
            throw InputError("{} was not expected after the target; see graphstep --help",
                             command.more_files.front());
        }
        arguments.push_back("--target=" + command.file_or_target);
    } else if (!command.file_or_target.empty()) {
        throw InputError(
            "{} is no command, no file and no target such as model.py:make; see graphstep --help",
            command.file_or_target);
    }
    if (!command.second.empty()) {
        if (!std::filesystem::exists(command.file_or_target, ignored) || names_a_job(paths)) {
            throw InputError("--against needs a file to go below, as in graphstep eager.json --against {}",
                             command.second);
        }
        refuse_unless_readable({resolve_rank(command.second)});
        arguments.push_back("--below=" + command.second);
    }
    if (names_replay || std::filesystem::exists(command.file_or_target, ignored)) {
        arguments.emplace_back("--");
        arguments.insert(arguments.end(), paths.begin(), paths.end());
    }
    if (!has_display()) {
        throw InputError(
            "there is no display to open the window on; graphstep --help lists the commands that need none");
    }
    become_window(std::move(arguments), "opening the window");
}

}  // namespace graphstep
