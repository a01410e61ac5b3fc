#pragma once

#include "core/import/dump_capture.h"
#include "core/import/trace_import.h"

namespace graphstep {

struct RankStack;

/// A file of any kind that is open for showing or exporting.
struct OpenedFile {
    /// `name` is FILE, FOLDER@RANK, or FILE@RUN for a capture. `streams` caps a capture's schedule. Throws
    /// `InputError`.
    static OpenedFile load(const std::string& name, std::optional<int> streams = {},
                           const TraceOptions& options = {}, bool with_timeline = true);

    FileKind kind() const {
        return dump ? FileKind::graph_dump : capture ? FileKind::capture : FileKind::trace;
    }
    /// Of its import, each after the file's name.
    std::vector<std::string> notes() const;

    std::filesystem::path file;
    /// Null for a dump, and for a capture that was loaded without it.
    TimelinePtr timeline;
    std::shared_ptr<const Capture> capture;
    std::shared_ptr<const DumpCapture> dump;
    /// The run of a capture that was named, if any.
    int run = no_id;
    /// The kept replay that was named, or 0.
    std::int64_t kept_replay = 0;
    /// Set if it was opened as one of a job's ranks. They all share it, and are shown together.
    std::shared_ptr<const RankStack> stack;
};

std::vector<std::string> notes_about(const std::filesystem::path& file, std::vector<std::string> notes);
/// "a capture", "a trace", "a CUDA graph dump"
std::string_view name_of(FileKind kind);
/// Throws `InputError` unless they are two captures or two traces.
void require_comparable(const std::string& left, FileKind left_kind, const std::string& right,
                        FileKind right_kind);

}  // namespace graphstep
