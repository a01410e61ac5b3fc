#include "app/command/commands.h"
#include "app/command/window_program.h"
#include "core/base/error.h"
#include "core/io/capture_file.h"
#include "core/io/run_report.h"

namespace graphstep {

namespace {

void refuse_unless_readable(const std::string& file) {
    if (std::error_code missing; std::filesystem::is_directory(file, missing) || is_run_report(file)) {
        read_run_report(file);
    } else if (kind_of_file(file) == FileKind::capture) {
        const CaptureReader refuses_damage(file);
    }
}

}  // namespace

int run(const OpenCommand& command) {
    std::vector<std::string> arguments;
    if (!command.python.empty()) {
        arguments.push_back("--python=" + command.python);
    }
    for (const std::string& module : command.imports) {
        arguments.push_back("--import=" + module);
    }
    std::error_code ignored;
    if (std::filesystem::exists(command.subject, ignored)) {
        if (command.subject.ends_with(".py")) {
            throw InputError("name the function that builds the model, as in {}:make", command.subject);
        }
        refuse_unless_readable(command.subject);
        arguments.insert(arguments.end(), {"--", command.subject});
    } else if (command.subject.find(':') != std::string::npos) {
        arguments.push_back("--target=" + command.subject);
    } else if (!command.subject.empty()) {
        throw InputError(
            "{} is no command, no file and no target such as model.py:make; see graphstep --help",
            command.subject);
    }
    if (!command.second.empty()) {
        if (!std::filesystem::exists(command.subject, ignored) || is_run_report(command.subject)) {
            throw InputError("--against needs a file to go below, as in graphstep eager.json --against {}",
                             command.second);
        }
        refuse_unless_readable(command.second);
        arguments.push_back(command.second);
    }
    if (!has_display()) {
        throw InputError(
            "there is no display to open the window on; graphstep --help lists the commands that need none");
    }
    become_window(std::move(arguments), "opening the window");
}

}  // namespace graphstep
