#include <CLI/CLI.hpp>

#include <algorithm>
#include <csignal>
#include <span>

#include "app/command/ci_options.h"
#include "app/command/commands.h"
#include "app/command/export_options.h"
#include "app/command/host_options.h"
#include "app/command/terminal.h"
#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/base/logging.h"
#include "core/protocol/scenario.h"
#include "core/remote/remote_run.h"
#include "core/remote/serve_link.h"

namespace graphstep {
namespace {

/// Prints footers as written. CLI11's own formatter would wrap the examples.
class HelpFormatter : public CLI::Formatter {
public:
    HelpFormatter() {
        enable_footer_formatting(false);
        column_width(30);
    }
};

void add_import_option(CLI::App& app, std::vector<std::string>& imports) {
    app.add_option("--import", imports, "A module or .py file that registers custom ops; may be repeated")
        ->type_name("MODULE")
        ->allow_extra_args(false);
}

void add_kernels_option(CLI::App& app, bool& runs_kernels) {
    app.add_flag("--run-kernels", runs_kernels,
                 "Allow the capture's compiled kernels to run; they are code, so only if you trust the file");
}

void add_python_option(CLI::App& app, std::string& python) {
    app.add_option("--python", python, "The interpreter whose PyTorch to use")->type_name("PATH");
}

template <typename Count>
CLI::Option* add_streams_option(CLI::App& app, Count& streams, const std::string& description) {
    return app.add_option("--streams", streams, description + "; 0 for as many as the graph can use")
        ->check(CLI::Range(0, 1'000'000).description(""))
        ->type_name("N");
}

void add_capture_options(CLI::App& app, CheckOptions& options) {
    app.add_option("--warm-ups", options.warm_ups, "Calls before the capture")
        ->check(CLI::Range(0, 1000).description(""))
        ->type_name("N")
        ->capture_default_str();
    app.add_option("--retraces", options.retraces, "Calls after the capture")
        ->check(CLI::Range(0, 1000).description(""))
        ->type_name("N")
        ->capture_default_str();
    app.add_flag("!--no-tensors", options.save_tensors,
                 "Leave weights and inputs out of the file, for sharing");
    CLI::Option* world_size = app.add_option("--world-size", options.world_size,
                                             "Imitate one rank of this many, with made-up collectives")
                                  ->check(CLI::Range(1, 1'000'000).description(""))
                                  ->type_name("N");
    app.add_option("--rank", options.rank, "Which of them; by default 0")
        ->check(CLI::Range(0, 1'000'000).description(""))
        ->needs(world_size)
        ->type_name("R");
    app.callback([&options] {
        if (options.rank >= options.world_size) {
            throw CLI::ValidationError(
                "--rank", fmt::format("there is no rank {} among {}, since they count from 0", options.rank,
                                      options.world_size));
        }
    });
}

CLI::App* add_check(CLI::App& app, CheckCommand& command) {
    CheckOptions& options = command.options;
    CLI::App* check =
        app.add_subcommand("check", "Capture a model, replay it, and say whether the replay can be trusted");
    check
        ->add_option("TARGET", options.target,
                     "file.py:NAME or package.module:NAME; file.py alone means file.py:make")
        ->required()
        ->type_name("");
    check->add_option("-o,--output", command.output, "Save the capture")->type_name("FILE.gstep");
    check->add_flag("--json", command.json, "Print the result as one JSON document");
    check
        ->add_option("--shape", options.shapes,
                     "An argument for a target that is only a model, as in 1x3x224x224 or "
                     "input_ids=1x16:int64; may be repeated")
        ->type_name("SHAPE")
        ->allow_extra_args(false);
    check->add_flag("--train", options.train, "Add a backward pass from the outputs");
    check
        ->add_option("--inputs", options.inputs,
                     "A function that takes a run's number and returns its arguments")
        ->type_name("FILE.py:FN");
    check
        ->add_option("--device", options.device,
                     "Where the model runs; by default cuda, if there is a GPU or the target asks for one")
        ->check(CLI::IsMember({"cpu", "cuda"}))
        ->type_name("");
    check->add_flag("!--no-emulation", options.allows_emulation, "Without a GPU, do not use the virtual one");
    add_capture_options(*check, options);
    check->add_option("--timeout", options.timeout_s, "The longest that one call may take; 0 for no limit")
        ->check(CLI::Range(0.0, 1e6).description(""))
        ->type_name("SECONDS")
        ->capture_default_str();
    add_streams_option(*check, options.streams, "Schedule on at most this many streams");
    check->add_flag("!--no-timing", options.timing,
                    "Leave out the further calls and replays that measure speed");
    add_ci_options(*check, command.ci);
    add_python_option(*check, command.python);
    check->footer(R"(The function returns (callable, args) or (callable, args, kwargs):

  def make():
      return MyModel().eval(), (torch.randn(1, 3, 224, 224),)

Examples:
  graphstep check model.py
  graphstep check model.py:MyModel --shape 1x3x224x224
  graphstep check model.py:make --train -o step.gstep
  graphstep check model.py:make --inputs model.py:batch --json
  graphstep check model.py:make --host me@box --python env/bin/python --host-folder work -o model.gstep

Exit status: 0 replayable, 1 not replayable, 2 bad input, 3 the model raised, crashed or timed out,
4 not checked.)");
    return check;
}

CLI::App* add_run(CLI::App& app, RunOptions& command) {
    CLI::App* watcher =
        app.add_subcommand("run", "Run an unmodified program, and check the CUDA graphs that it captures");
    watcher->usage("graphstep run [OPTIONS] -- COMMAND...");
    watcher->add_option("-o,--output", command.output, "The folder for the captures and report.json")
        ->type_name("DIR")
        ->capture_default_str();
    watcher
        ->add_option("--module", command.module, "Also check the calls of this module, by class name or path")
        ->type_name("NAME");
    watcher
        ->add_option("--function", command.function,
                     "Also check the calls of this function or method, as in Task.training_step")
        ->type_name("NAME");
    watcher->add_option("--skip", command.skip, "Pass over this many of those calls first")
        ->check(CLI::Range(std::int64_t{0}, std::int64_t{1} << 50).description(""))
        ->type_name("N");
    add_capture_options(*watcher, command.options);
    add_ci_options(*watcher, command.ci);
    watcher
        ->add_option("--timeout", command.hang_limit_s,
                     "The longest that a rank may wait in a collective; 0 for no limit")
        ->check(CLI::Range(0.0, 1e6).description(""))
        ->type_name("SECONDS")
        ->capture_default_str();
    watcher
        ->add_option("--log-limit", command.log_limit_bytes,
                     "The most events to store for a process, such as 1GB; later ones are still checked")
        ->transform(CLI::AsSizeValue(true).description(""))
        ->check(CLI::Range(std::int64_t{0}, std::int64_t{1} << 50).description(""))
        ->type_name("SIZE")
        ->default_str("256MB");
    watcher
        ->add_option("--keep-replays", command.keep_replays,
                     "More replays of each graph to keep, as in 7,100-110; or all, or none")
        ->type_name("LIST");
    watcher->add_flag("!--no-emulation", command.emulate, "Without a GPU, do not use the virtual one");
    watcher->footer(
        R"(Without a GPU, the program gets the virtual one. --warm-ups and --retraces are for --module and --function.
Each rank of a distributed job gets a capture of the step that follows its warm-ups. Each graph's
last replay is kept, and so are the first with a new NaN or infinity and any with a finding.

Examples:
  graphstep run -- python train.py --epochs 1
  graphstep run --keep-replays 700 -- python train.py
  graphstep run -o captures --module Decoder -- python -m app.serve
  graphstep run --function Task.training_step --skip 100 -- python train.py
  graphstep run --baseline graphstep-baseline.json --sarif graphstep.sarif -- python train.py
  graphstep run -- torchrun --nproc-per-node 2 train.py
  graphstep graphstep-run

Exit status: 3 if the program failed, else 1 on any error finding, else 4 if a capture is not checked,
else 0. 2 is bad input.)");
    return watcher;
}

/// How many words are graphstep's own. Those after the "--" of `run` are the program's, which CLI11 would
/// alter.
int own_words(std::span<char*> words) {
    const auto dashes = std::ranges::find(words, std::string_view("--"));
    const bool runs = std::find(words.begin(), dashes, std::string_view("run")) != dashes;
    return static_cast<int>(runs ? dashes - words.begin() : std::ssize(words));
}

CLI::App* add_replay(CLI::App& app, ReplayCommand& command) {
    CLI::App* replay =
        app.add_subcommand("replay", "Run a capture's ops without the model's code, and save the results");
    replay
        ->add_option("FILE", command.file,
                     "A capture, FILE@RUN for a retrace's inputs, or FILE@replay-N for a program's replay")
        ->required()
        ->type_name("");
    CLI::Option* save =
        replay
            ->add_option("--save", command.save,
                         "Where to put output.N, grad.NAME and state.NAME; OUT.npy holds one tensor")
            ->type_name("OUT.safetensors");
    replay
        ->add_option("--script", command.script,
                     "Instead, write a Python script that reproduces the op of --until")
        ->type_name("OUT.py")
        ->excludes(save);
    replay
        ->add_option("--inputs", command.inputs,
                     "New values for input.0, input.1, ...; or repeated, with a .npy file for each")
        ->type_name("IN.safetensors")
        ->allow_extra_args(false);
    replay
        ->add_option("--replays", command.replays,
                     "Replay this often, carrying the state on, and stop in the last")
        ->check(CLI::Range(1, most_replays).description(""))
        ->type_name("N")
        ->capture_default_str();
    replay
        ->add_option("--until", command.until,
                     "Stop after this op, module or node of a CUDA graph, and save its outputs")
        ->type_name("OP_ID|MODULE|node:ID");
    add_streams_option(*replay, command.streams, "Run on up to this many streams")->excludes("--until");
    replay
        ->add_flag("--against-eager", command.against_eager,
                   "Instead, name the first compiled kernel that differs from PyTorch's own ops by more than "
                   "rounding")
        ->excludes(save)
        ->excludes("--script")
        ->excludes("--until");
    add_kernels_option(*replay, command.runs_kernels);
    add_import_option(*replay, command.imports);
    add_python_option(*replay, command.python);
    replay->footer(R"(Examples:
  graphstep replay model.gstep --save out.safetensors
  graphstep replay model.gstep --inputs batch.safetensors --save out.safetensors
  graphstep replay model.gstep --until layer2.0.conv1 --save features.npy
  graphstep replay model.gstep@retrace-2 --until 51 --script op51.py
  graphstep replay graphstep-run/graph-1.gstep@replay-700 --save step700.safetensors
  graphstep replay graphstep-run/graph-1.gstep --run-kernels --against-eager
  graphstep replay detector.gstep --import torchvision --save out.safetensors)");
    return replay;
}

CLI::App* add_diff(CLI::App& app, DiffCommand& command) {
    CLI::App* diff = app.add_subcommand("diff", "Show how two runs, two captures or two traces differ");
    diff->add_option("A", command.left,
                     "FILE, FILE@RUN with a run's number or name, FILE@replay-N, or FOLDER@RANK")
        ->required()
        ->type_name("");
    diff->add_option("B", command.right, "The same for the other side")->required()->type_name("");
    diff->add_flag("--json", command.json, "Print the result as one JSON document");
    diff->add_option("--rtol", command.rtol,
                     "Count outputs, or kernels' times, beyond this relative tolerance as different")
        ->check(CLI::Range(0.0, 1e30).description(""))
        ->type_name("X");
    diff->add_option("--atol", command.atol, "The same for an absolute tolerance; for times, in microseconds")
        ->check(CLI::Range(0.0, 1e30).description(""))
        ->type_name("X");
    diff->add_flag("!--no-values", command.values,
                   "Compare ops, shapes and constants only, which needs no PyTorch");
    diff->add_flag("!--whole", command.by_steps,
                   "Compare all of two traces, and not the same number of steps of each");
    add_kernels_option(*diff, command.runs_kernels);
    add_import_option(*diff, command.imports);
    add_python_option(*diff, command.python);
    diff->footer(R"(Examples:
  graphstep diff model.gstep model.gstep@retrace-1
  graphstep diff before.gstep after.gstep
  graphstep diff graph-1.gstep@replay-8 graph-1.gstep@replay-9
  graphstep diff before.gstep after.gstep --rtol 1e-3 --atol 1e-4 --json
  graphstep diff before.json.gz after.json.gz
  graphstep diff graphstep-run@0 graphstep-run@1

Exit status: 0 no difference beyond rounding, 1 different, 2 bad input.)");
    return diff;
}

CLI::App* add_info(CLI::App& app, InfoCommand& command) {
    CLI::App* info = app.add_subcommand(
        "info", "Describe a capture, a process's log, a trace, a CUDA graph dump or a job");
    info->add_option("FILE", command.file, "Known by its contents, and perhaps gzipped")
        ->required()
        ->type_name("");
    info->add_option("MORE", command.more_files, "A job's other ranks, or the folders of its other nodes")
        ->type_name("");
    info->add_flag("--json", command.json, "Print one JSON document");
    info->add_flag("--nodes", command.nodes, "List the nodes of its CUDA graph, each under its op");
    info->add_flag("--events", command.events,
                   "List the events of a process's log, as one JSON object a line");
    info->add_flag("--ops", command.ops, "List a capture's ops, as one JSON object a line")
        ->excludes("--nodes")
        ->excludes("--events")
        ->excludes("MORE");
    add_streams_option(*info, command.streams, "Schedule on at most this many streams");
    info->footer(R"(Examples:
  graphstep info model.gstep
  graphstep info model.gstep --json | jq .ops
  graphstep info graphstep-run/process-1.gslog --events
  graphstep info trace.json.gz
  graphstep info rank0.json rank1.json
  graphstep info node0-run node1-run)");
    return info;
}

CLI::App* add_copy(CLI::App& app, CopyCommand& command) {
    CLI::App* copy = app.add_subcommand("copy", "Copy a capture into one file that needs no other");
    copy->add_option("FILE", command.file, "A capture, FILE@replay-N, or FOLDER@RANK")
        ->required()
        ->type_name("");
    copy->add_option("OUT", command.destination, "The file to write")->required()->type_name("");
    copy->add_flag("!--no-tensors", command.with_tensors,
                   "Leave weights and inputs out of the file, for sharing");
    copy->footer(R"(The captures of a run keep their tensors in its log. Their copies hold their own.

Examples:
  graphstep copy graphstep-run/graph-2.gstep decode.gstep
  graphstep copy model.gstep for-a-bug-report.gstep --no-tensors)");
    return copy;
}

CLI::App* add_doctor(CLI::App& app, DoctorCommand& command) {
    CLI::App* doctor = app.add_subcommand("doctor", "List what this machine can do, and what is missing");
    doctor->add_flag("--json", command.json, "Print one JSON document");
    add_python_option(*doctor, command.python);
    doctor->footer(R"(Examples:
  graphstep doctor
  graphstep doctor --python .venv/bin/python --json | jq .gpu

Exit status: 0 if models can be checked, with or without a GPU, and 1 if not.)");
    return doctor;
}

void add_open(CLI::App& app, OpenCommand& open) {
    app.add_option("FILE|TARGET", open.file_or_target,
                   "Open a capture, a trace or a CUDA graph dump in the window, or capture a model there")
        ->type_name("");
    app.add_option("MORE", open.more_files, "A job's other ranks, or the folders of its other nodes")
        ->type_name("");
    app.add_option("--against", open.second, "Show this file's timeline below the first's")
        ->type_name("FILE");
    add_kernels_option(app, open.runs_kernels);
    add_import_option(app, open.imports);
    add_python_option(app, open.python);
}

constexpr const char* general_examples = R"(Examples:
  graphstep                                      open the window
  graphstep model.py:make                        capture a model and step through it
  graphstep check model.py:make -o model.gstep   can this model be captured and replayed?
  graphstep run -- python train.py               check the graphs that a program captures
  graphstep model.gstep                          open a saved capture
  graphstep eager.json --against replay.json     two profiler traces on one scale
  graphstep rank0.json rank1.json                a job's ranks, aligned on their collectives

graphstep COMMAND --help describes one command.)";

int run_command_line(int argc, char** argv) {
    CLI::App app("A debugger for captured and replayed PyTorch execution.", "graphstep");
    app.formatter(std::make_shared<HelpFormatter>());
    app.set_version_flag("--version", "graphstep " + version());
    app.require_subcommand(0, 1);

    OpenCommand open;
    add_open(app, open);

    CheckCommand check;
    const int own = own_words(std::span(argv, argc));
    RunOptions watcher{{argv + std::min(own + 1, argc), argv + argc}};
    ReplayCommand replay;
    DiffCommand diff;
    InfoCommand info;
    CopyCommand copy;
    ExportRequest exporter;
    DoctorCommand doctor;
    CLI::App* check_app = add_check(app, check);
    CLI::App* run_app = add_run(app, watcher);
    CLI::App* replay_app = add_replay(app, replay);
    CLI::App* diff_app = add_diff(app, diff);
    const CLI::App* info_app = add_info(app, info);
    const CLI::App* copy_app = add_copy(app, copy);
    CLI::App* export_app = add_export(app, exporter);
    add_streams_option(*export_app, exporter.streams, "Schedule on at most this many streams");
    CLI::App* doctor_app = add_doctor(app, doctor);
    Host host;
    for (CLI::App* command : {&app, check_app, replay_app, diff_app, doctor_app}) {
        add_host_options(*command, host);
    }
    add_remote_run_options(*run_app, watcher, host);
    app.footer(general_examples);

    try {
        app.parse(own, argv);
    } catch (const CLI::Success& request) {
        return app.exit(request);
    } catch (const CLI::ParseError& error) {
        const auto chosen = app.get_subcommands();
        if (*run_app && own == argc && dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr) {
            return run_program(watcher);
        }
        throw InputError("{}; see graphstep {}--help", error.what(),
                         chosen.empty() ? "" : chosen.front()->get_name() + " ");
    }
    if (!app.get_subcommands().empty() && !(open.file_or_target + open.second).empty()) {
        throw InputError("{} was not expected before the command; see graphstep --help",
                         open.file_or_target.empty() ? "--against" : open.file_or_target);
    }
    const std::string own_python = check.python + replay.python + diff.python + doctor.python;
    open.host = check.host = watcher.host = replay.host = diff.host = doctor.host =
        chosen_host(app, host, own_python.empty() ? open.python : own_python);
    if (*check_app || *run_app) {
        const std::string given = check.python.empty() ? open.python : check.python;
        apply_project_settings(*check_app ? *check_app : *run_app,
                               given.empty() || open.host ? default_python() : given);
    }
    watcher.options_for_host = options_for_host(*run_app);
    for (std::string* python : {&check.python, &replay.python, &diff.python, &doctor.python}) {
        if (python->empty()) {
            *python = open.python.empty() ? default_python() : open.python;
        }
    }
    replay.imports.insert(replay.imports.begin(), open.imports.begin(), open.imports.end());
    diff.imports.insert(diff.imports.begin(), open.imports.begin(), open.imports.end());
    replay.runs_kernels |= open.runs_kernels;
    diff.runs_kernels |= open.runs_kernels;
    return *check_app    ? run(check)
           : *run_app    ? (watcher.host ? run_on_host(watcher) : run_program(watcher))
           : *replay_app ? run(replay)
           : *diff_app   ? run(diff)
           : *info_app   ? run(info)
           : *copy_app   ? run(copy)
           : *export_app ? run(exporter)
           : *doctor_app ? run(doctor)
                         : run(open);
}

}  // namespace
}  // namespace graphstep

// NOLINTNEXTLINE(bugprone-exception-escape): only if memory is too short to report it
int main(int argc, char** argv) {
    using namespace graphstep;
    try {
        start_logging("graphstep");
        // A write past `ulimit -f` then fails as on a full disk. Unlike SIG_IGN, programs do not inherit
        // this.
        std::signal(SIGXFSZ, [](int /*signal*/) {});
        return argc == 3 && std::string_view(argv[1]) == serve_link_flag ? serve_link(argv[2])
                                                                         : run_command_line(argc, argv);
    } catch (const std::exception& error) {
        print_message(error.what());
        if (std::ranges::any_of(std::span(argv, own_words(std::span(argv, argc))),
                                [](std::string_view word) { return word == "--json"; })) {
            std::puts(json_text({{"error", error.what()}}).c_str());
        }
        return exit_status::bad_input;
    }
}
