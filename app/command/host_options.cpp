#include "app/command/host_options.h"

#include <set>

#include "core/base/error.h"

namespace graphstep {

void add_host_options(CLI::App& app, Host& host) {
    app.add_option("--host", host.name, "Work on this machine, through ssh; --python is then its interpreter")
        ->type_name("USER@BOX");
    app.add_option("--host-folder", host.folder, "The folder to work in there; by default the home folder")
        ->type_name("DIR");
}

void add_remote_run_options(CLI::App& app, RunOptions& command, Host& host) {
    add_host_options(app, host);
    app.add_option("--python", host.python, "With --host: the interpreter there that has graphstep")
        ->type_name("PATH");
    app.add_option("--env", command.variables, "With --host: a variable for the program; may be repeated")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false);
}

Host chosen_host(const CLI::App& app, Host host, const std::string& python) {
    const CLI::App* command = app.get_subcommands().empty() ? &app : app.get_subcommands().front();
    const auto given = [](const CLI::App& to, const char* name) {
        const CLI::Option* option = to.get_option_no_throw(name);
        return option != nullptr && option->count() > 0;
    };
    if (!given(app, "--host") && !given(*command, "--host")) {
        const bool runs = command->get_name() == "run";
        if (given(app, "--host-folder") || given(*command, "--host-folder") || given(*command, "--env") ||
            (runs && given(*command, "--python"))) {
            throw InputError("{} needs --host", given(*command, "--env")              ? "--env"
                                                : runs && given(*command, "--python") ? "the --python of run"
                                                                                      : "--host-folder");
        }
        return {};
    }
    if (command->get_option_no_throw("--host") == nullptr) {
        throw InputError("{} reads a file on this machine, so it takes no --host", command->get_name());
    }
    host.python = host.python.empty() ? python : host.python;
    require_usable(host);
    return host;
}

std::vector<std::string> options_for_host(const CLI::App& run_app) {
    static const std::set<std::string> own{"output", "host",     "host-folder",     "python",
                                           "env",    "baseline", "update-baseline", "sarif"};
    std::vector<std::string> words;
    for (const CLI::Option* option : run_app.get_options()) {
        if (option->count() == 0 || option->get_lnames().empty() ||
            own.contains(option->get_lnames().front())) {
            continue;
        }
        const std::string name = "--" + option->get_lnames().front();
        for (const std::string& value : option->results()) {
            words.push_back(option->get_items_expected_max() == 0 ? name : fmt::format("{}={}", name, value));
        }
    }
    return words;
}

}  // namespace graphstep
