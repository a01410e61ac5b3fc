#include "app/command/commands.h"
#include "app/command/terminal.h"
#include "app/command/window_program.h"
#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/base/text.h"

namespace graphstep {
namespace {

/// Something that this machine can do, or why it cannot.
struct Ability {
    std::string key;
    std::string title;
    bool works;
    std::string detail;
};

Ability ability(std::string key, std::string title, const std::string& problem, const std::string& detail) {
    return {std::move(key), std::move(title), problem.empty(), problem.empty() ? detail : problem};
}

Reply ask_engine(const DoctorCommand& command) {
    try {
        ProgressLine progress;
        progress(starting_engine(command.host));
        EngineClient engine({.python = command.python, .host = command.host});
        Reply reply = engine.call("doctor", Json::object(), std::ref(progress), interrupted);
        engine.finish();
        return reply;
    } catch (const InputError& error) {
        return {Reply::Status::refused, error.what()};
    }
}

std::vector<Ability> engine_abilities(const DoctorCommand& command, const Reply& reply) {
    const std::string python =
        command.host ? command.host.interpreter() + " on " + command.host.name : command.python;
    const bool answered = reply.status == Reply::Status::done;
    const Environment found =
        answered ? reply.message.body.at("environment").get<Environment>() : Environment();
    const auto problem = [&](const char* key, const char* lacking) -> std::string {
        return answered ? reply.message.body.at("problems").value(key, lacking) : "it needs the engine";
    };
    return {ability("engine", "Engine", reply.error,
                    fmt::format("PyTorch {} and Python {}, in {}", found.torch, found.python, python)),
            ability("cpu", "Checks on the CPU", problem("recorder", ""),
                    found.processor + ", " + count_text(found.threads, "thread")),
            ability("gpu", "GPU", problem("gpu", ""), fmt::format("{}, CUDA {}", found.gpu, found.cuda)),
            ability("cuda_graphs", "CUDA graphs", problem("graphs", "it needs a GPU"),
                    "a small one was captured and replayed"),
            ability("cupti", "Kernel times", problem("cupti", "it needs a GPU"), "CUPTI is free"),
            ability("virtual_gpu", "Virtual GPU",
                    problem("virtual_gpu", found.gpu.empty() ? "this graphstep was built without it"
                                                             : "it is not used, since there is a GPU"),
                    "it stands in for a GPU, and replayed a small graph")};
}

Ability host_ability(const Reply& reply) {
    if (reply.status != Reply::Status::done) {
        return {"host_copies", "The host's copies", false, "it needs the engine"};
    }
    const Json& copies = reply.message.body.at("copies");
    return {"host_copies", "The host's copies", true,
            fmt::format("{}, {}, in {}", count_text(copies.at("captures"), "capture"),
                        bytes_text(copies.at("bytes")), copies.at("folder").get<std::string>())};
}

std::vector<Ability> window_abilities() {
    const std::string missing =
        std::filesystem::exists(window_program()) ? "" : "this graphstep was built without Qt and Graphviz";
    return {ability("pictures", "Pictures", missing, "SVG, PDF and PNG, with or without a display"),
            ability("window", "Window",
                    missing.empty() && !has_display()
                        ? "there is no display; captures can be opened on another machine"
                        : missing,
                    window_program().string())};
}

}  // namespace

int run(const DoctorCommand& command) {
    defer_interrupts();
    const Reply reply = ask_engine(command);
    std::vector<Ability> abilities = engine_abilities(command, reply);
    if (command.host) {
        abilities.push_back(host_ability(reply));
    }
    if (interrupted()) {
        return exit_status::interrupted;
    }
    std::ranges::move(window_abilities(), std::back_inserter(abilities));
    Json json{{"graphstep", version()}};
    std::string text = "graphstep " + version() + "\n";
    for (const auto& [key, title, works, detail] : abilities) {
        json[key] = {{"works", works}, {"detail", detail}};
        text += fmt::format("  {:<3}  {:<18} {}\n", works ? "yes" : "no", title, detail);
    }
    print_result(command.json ? json_text(json, 2) + "\n" : printable(text));
    return json.at("cpu").at("works") ? exit_status::success : exit_status::cannot_check;
}

}  // namespace graphstep
