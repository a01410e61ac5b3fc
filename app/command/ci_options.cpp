#include "app/command/ci_options.h"

#include <unistd.h>

#include <array>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/installation.h"
#include "core/protocol/child_process.h"
#include "core/rules/registry.h"
#include "core/trace/json.h"

namespace graphstep {
namespace {

namespace fs = std::filesystem;

/// Saves starting a Python where there can be no settings.
bool may_have_settings() {
    for (fs::path folder = fs::current_path();; folder = folder.parent_path()) {
        const fs::path file = folder / "pyproject.toml";
        if (::access(file.c_str(), R_OK) == 0 && read_file(file).find("graphstep") != std::string::npos) {
            return true;
        }
        if (!folder.has_relative_path()) {
            return false;
        }
    }
}

Json read_settings(const std::string& python) {
    const ChildProcess reader({python, "-I", python_package_folder() / "_settings.py"},
                              ChildProcess::Attachment::terminal);
    std::string text;
    std::array<char, 4096> piece{};
    for (ssize_t count = 0; (count = ::read(reader.descriptor(), piece.data(), piece.size())) > 0;) {
        text.append(piece.data(), count);
    }
    const Json result = Json::parse(text, nullptr, false);
    if (!result.is_object()) {
        throw InputError("{} could not read pyproject.toml, which takes Python 3.11 or later", python);
    }
    return result.contains("error") ? throw InputError("{}", result.at("error").get<std::string>()) : result;
}

void apply_setting(CLI::App& command, const std::string& key, const Json& value) {
    if (key == "ignore") {
        std::ranges::for_each(value.get<std::vector<std::string>>(), require_rule);
    }
    CLI::Option* const option = command.get_option_no_throw("--" + key);
    if (option == nullptr || (option->count() > 0 && !value.is_array()) || value == false ||
        value == Json::array()) {
        return;
    }
    for (const Json& item : value.is_array() ? value : Json::array({value})) {
        option->add_result(item.is_string() ? item.get<std::string>() : item.dump());
    }
    option->run_callback();
}

}  // namespace

void add_ci_options(CLI::App& app, CiOptions& options) {
    app.add_option("--ignore", options.acceptance.ignored_rules,
                   "Accept every finding of this rule; may be repeated")
        ->type_name("RULE")
        ->allow_extra_args(false);
    app.add_option("--baseline", options.acceptance.baseline, "Accept the findings that this file lists")
        ->type_name("FILE");
    app.add_flag("--update-baseline", options.acceptance.updates_baseline,
                 "Write the findings to the baseline");
    app.add_flag("--show-accepted", options.shows_accepted, "Print the accepted findings too");
    app.add_option("--sarif", options.sarif, "Also write the findings as SARIF 2.1.0")->type_name("FILE");
}

void apply_project_settings(CLI::App& command, const std::string& python) {
    if (!may_have_settings()) {
        return;
    }
    const Json read = read_settings(python);
    for (const auto& [key, value] : read.at("settings").items()) {
        try {
            apply_setting(command, key, value);
        } catch (const std::exception& error) {
            throw InputError("{}: {} in [tool.graphstep]: {}", read.at("file").get<std::string>(), key,
                             error.what());
        }
    }
}

}  // namespace graphstep
