#include "core/export/opened_file.h"

#include "core/analysis/capture_timeline.h"
#include "core/base/error.h"
#include "core/export/job_files.h"
#include "core/export/trace_report.h"
#include "core/log/capture_file.h"
#include "core/report/run_names.h"

namespace graphstep {

OpenedFile OpenedFile::load(const std::string& name, std::optional<int> streams, const TraceOptions& options,
                            bool with_timeline) {
    const auto [file, run] = split_run(resolve_rank(name));
    OpenedFile opened_file{file};
    const FileKind kind = kind_of_file(file);
    if (kind == FileKind::capture) {
        const auto capture = std::make_shared<const Capture>(CaptureReader(file).read());
        opened_file.capture = capture;
        opened_file.run = run.empty() ? no_id : find_run(*capture, file, run);
        opened_file.kept_replay = find_kept_replay(*capture, file, run);
        if (with_timeline) {
            opened_file.timeline = std::make_shared<const Timeline>(
                capture_timeline(*capture, build_outline(*capture),
                                 StreamAnalysis(*capture, streams.value_or(capture->options.streams))));
        }
    } else if (!run.empty()) {
        throw InputError("{} is {}, which has no runs such as {}", file, name_of(kind), run);
    } else if (kind == FileKind::trace) {
        opened_file.timeline = std::make_shared<const Timeline>(import_trace(file, options));
    } else if (kind == FileKind::memory_snapshot) {
        throw InputError(
            "{} is a memory snapshot, which has no timeline; open it alone in the window, or use graphstep "
            "info",
            file);
    } else {
        opened_file.dump = std::make_shared<const DumpCapture>(import_graph_dump(file, options.progress));
    }
    return opened_file;
}

std::vector<std::string> OpenedFile::notes() const {
    return notes_about(file, dump       ? dump->dump.warnings
                             : timeline ? import_notes(*timeline)
                                        : std::vector<std::string>());
}

std::vector<std::string> notes_about(const std::filesystem::path& file, std::vector<std::string> notes) {
    for (std::string& note : notes) {
        note.insert(0, file.filename().string() + ": ");
    }
    return notes;
}

std::string_view name_of(FileKind kind) {
    return std::array{"a capture", "a trace", "a CUDA graph dump", "a memory snapshot"}.at(
        static_cast<int>(kind));
}

void require_comparable(const std::string& left, FileKind left_kind, const std::string& right,
                        FileKind right_kind) {
    if (left_kind != right_kind || (left_kind != FileKind::capture && left_kind != FileKind::trace)) {
        throw InputError("a diff compares two captures or two traces, but {} is {} and {} is {}", left,
                         name_of(left_kind), right, name_of(right_kind));
    }
}

}  // namespace graphstep
