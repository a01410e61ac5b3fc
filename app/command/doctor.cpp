#include "app/command/commands.h"
#include "app/command/terminal.h"
#include "app/command/window_program.h"
#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/base/text.h"

namespace graphstep {
namespace {

/// Something that this machine can do, or why it cannot.
struct Capability {
    std::string key;
    std::string title;
    bool works;
    std::string detail;
};

Capability capability(std::string key, std::string title, const std::string& problem,
                      const std::string& detail) {
    return {std::move(key), std::move(title), problem.empty(), problem.empty() ? detail : problem};
}

Answer<DoctorRequest> ask_engine(const DoctorCommand& command) {
    try {
        ProgressLine progress;
        progress(starting_engine(command.host));
        EngineClient engine({.python = command.python, .host = command.host});
        Answer<DoctorRequest> answer = engine.call(DoctorRequest(), std::ref(progress), interrupted);
        engine.finish();
        return answer;
    } catch (const InputError& error) {
        return Answer<DoctorRequest>({Reply::Status::refused, error.what()});
    }
}

std::vector<Capability> engine_capabilities(const DoctorCommand& command,
                                            const Answer<DoctorRequest>& answer) {
    const std::string python =
        command.host ? command.host.interpreter() + " on " + command.host.name : command.python;
    const Environment& found = answer.result.environment;
    const auto problem = [&](const char* key, const char* lacking) -> std::string {
        const std::map<std::string, std::string>& problems = answer.result.problems;
        return !answer.is_done()        ? "it needs the engine"
               : problems.contains(key) ? problems.at(key)
                                        : lacking;
    };
    return {capability("engine", "Engine", answer.error,
                       fmt::format("PyTorch {} and Python {}, in {}", found.torch, found.python, python)),
            capability("cpu", "Checks on the CPU", problem("recorder", ""),
                       found.processor + ", " + count_text(found.threads, "thread")),
            capability("gpu", "GPU", problem("gpu", ""), fmt::format("{}, CUDA {}", found.gpu, found.cuda)),
            capability("cuda_graphs", "CUDA graphs", problem("graphs", "it needs a GPU"),
                       "a small one was captured and replayed"),
            capability("cupti", "Kernel times", problem("cupti", "it needs a GPU"), "CUPTI is free"),
            capability("virtual_gpu", "Virtual GPU",
                       problem("virtual_gpu", found.gpu.empty() ? "this graphstep was built without it"
                                                                : "it is not used, since there is a GPU"),
                       "it stands in for a GPU, and replayed a small graph")};
}

Capability host_capability(const std::optional<DoctorResult::HostCopies>& copies) {
    return {"host_copies", "The host's copies", copies.has_value(),
            copies ? fmt::format("{}, {}, in {}", count_text(copies->captures, "capture"),
                                 bytes_text(copies->bytes), copies->folder)
                   : "it needs the engine"};
}

std::vector<Capability> window_capabilities() {
    const std::string missing =
        std::filesystem::exists(window_program()) ? "" : "this graphstep was built without Qt and Graphviz";
    return {capability("pictures", "Pictures", missing, "SVG, PDF and PNG, with or without a display"),
            capability("window", "Window",
                       missing.empty() && !has_display()
                           ? "there is no display; captures can be opened on another machine"
                           : missing,
                       window_program().string())};
}

}  // namespace

int run(const DoctorCommand& command) {
    defer_interrupts();
    const Answer<DoctorRequest> answer = ask_engine(command);
    std::vector<Capability> capabilities = engine_capabilities(command, answer);
    if (command.host) {
        capabilities.push_back(host_capability(answer.result.copies));
    }
    if (interrupted()) {
        return exit_status::interrupted;
    }
    std::ranges::move(window_capabilities(), std::back_inserter(capabilities));
    Json json{{"graphstep", version()}};
    std::string text = "graphstep " + version() + "\n";
    for (const auto& [key, title, works, detail] : capabilities) {
        json[key] = {{"works", works}, {"detail", detail}};
        text += fmt::format("  {:<3}  {:<18} {}\n", works ? "yes" : "no", title, detail);
    }
    print_result(command.json ? json_text(json, 2) + "\n" : printable(text));
    return json.at("cpu").at("works") ? exit_status::success : exit_status::cannot_check;
}

}  // namespace graphstep
