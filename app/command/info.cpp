#include "app/command/commands.h"
#include "app/command/imports.h"
#include "app/command/terminal.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/export/memory_report.h"
#include "core/export/rank_report.h"
#include "core/export/trace_report.h"
#include "core/import/snapshot_import.h"
#include "core/log/capture_file.h"
#include "core/log/event_file.h"
#include "core/report/event_json.h"
#include "core/report/gpu_text.h"
#include "core/report/info_report.h"
#include "core/report/log_report.h"
#include "core/report/op_json.h"
#include "core/report/run_names.h"

namespace graphstep {

namespace {

std::string describe_import(const InfoCommand& command, FileKind kind) {
    if (command.streams || (command.nodes && kind != FileKind::graph_dump)) {
        throw InputError("{} is {}, to which {} does not apply", command.file, name_of(kind),
                         command.streams ? "--streams" : "--nodes");
    }
    if (kind == FileKind::trace) {
        const TimelinePtr timeline = import_for_counting(command.file);
        return command.json ? json_text(trace_json(*timeline), 2) + "\n" : trace_text(timeline);
    }
    if (kind == FileKind::memory_snapshot) {
        const MemoryMap map =
            import_memory_snapshot(command.file, terminal_progress("Reading " + command.file));
        print_warnings(notes_about(command.file, map.warnings));
        return command.json ? json_text(snapshot_json(map), 2) + "\n" : snapshot_text(map);
    }
    const GraphDump dump =
        DumpCapture(import_graph_dump(command.file, terminal_progress("Reading " + command.file))).dump;
    print_warnings(notes_about(command.file, dump.warnings));
    return command.json ? json_text(dump_json(dump, command.nodes), 2) + "\n"
                        : dump_text(dump, command.nodes);
}

std::string describe_job(const InfoCommand& command, const Paths& paths) {
    if (command.streams || command.nodes) {
        throw InputError("{} takes one rank, not a whole job; name its file, or write FOLDER@RANK",
                         command.streams ? "--streams" : "--nodes");
    }
    const ImportProgress progress = terminal_progress("Reading the ranks");
    const std::vector<OpenedFile> ranks = stack_ranks(find_job_files(paths, progress), {progress, false});
    for (const OpenedFile& rank : ranks) {
        print_warnings(rank.notes());
    }
    const RankStack& stack = *ranks.front().stack;
    return command.json ? json_text(stack_json(stack), 2) + "\n" : stack_text(stack);
}

void describe_process(const InfoCommand& command) {
    if (command.streams || command.nodes || command.ops || !command.more_files.empty()) {
        throw InputError("{} is the log of a process, which takes only --json and --events", command.file);
    }
    if (command.events) {
        LogSymbols names;
        read_events(command.file, names,
                    [&](const Event& event) { print_result(json_text(event_json(event, names)) + "\n"); });
    } else {
        const LogSummary summary = summarize_log(command.file);
        print_result(command.json ? json_text(log_json(summary), 2) + "\n" : log_text(summary));
    }
}

}  // namespace

int run(InfoCommand command) {
    if (is_process_log(command.file)) {
        describe_process(command);
        return exit_status::success;
    }
    if (command.events) {
        open_for_reading(command.file);
        throw InputError("--events takes the log of a process, such as graphstep-run/process-1{}",
                         process_log_extension);
    }
    if (command.ops) {
        each_op_json(CaptureReader(resolve_rank(command.file)).read(),
                     [](const Json& op) { print_result(json_text(op) + "\n"); });
        return exit_status::success;
    }
    Paths paths{command.file};
    paths.insert(paths.end(), command.more_files.begin(), command.more_files.end());
    if (names_a_job(paths)) {
        print_result(describe_job(command, paths));
        return exit_status::success;
    }
    const auto [file, wanted] = split_run(resolve_rank(command.file));
    command.file = file;
    if (const FileKind kind = kind_of_file(command.file); kind != FileKind::capture) {
        if (!wanted.empty()) {
            throw InputError("{} is {}, which has no runs such as {}", file, name_of(kind), wanted);
        }
        print_result(describe_import(command, kind));
        return exit_status::success;
    }
    CaptureReader reader(command.file);
    CaptureSummary summary = reader.read_summary(command.json);
    const Capture& capture = summary.capture;
    const KeptReplay* const replay = capture.kept_replay(find_kept_replay(capture, file, wanted));
    if (!wanted.empty() && replay == nullptr) {
        throw InputError(
            "info describes a whole capture or one of its replays, as in {}@replay-1, but not @{}", file,
            wanted);
    }
    if (command.nodes && !command.json) {
        if (capture.gpu.nodes.empty() && capture.gpu.unrecorded.empty()) {
            throw InputError("{} has no nodes: {}", command.file,
                             capture.on_gpu() ? "no CUDA graph of it was captured" : "it was made on a CPU");
        }
        print_result(nodes_text(capture));
        return exit_status::success;
    }
    if (command.streams && *command.streams != capture.options.streams) {
        summary.statistics = capture_statistics(reader.read(), *command.streams);
    }
    print_result(command.json ? json_text(info_json(summary, replay), 2) + "\n" : info_text(summary, replay));
    return exit_status::success;
}

}  // namespace graphstep
