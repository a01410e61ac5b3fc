#include "views/window/file_opener.h"

#include <malloc.h>
#include <spdlog/spdlog.h>

#include <QFileInfo>
#include <QPushButton>

#include <iomanip>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/export/rank_stack.h"
#include "core/import/snapshot_import.h"
#include "core/log/capture_file.h"
#include "core/log/event_file.h"
#include "core/report/run_names.h"
#include "views/address_map/address_map_page.h"
#include "views/graph/dump_page.h"
#include "views/notice/file_chooser.h"
#include "views/session/background.h"
#include "views/start/recent.h"
#include "views/theme/widgets.h"
#include "views/window/unsaved_work.h"
#include "views/window/workspace.h"

namespace graphstep {
namespace {

constexpr int most_import_notes = 8;
constexpr std::int64_t progress_pause_ns = 50'000'000;
const char* const any_filter =
    "Captures, runs, traces, snapshots and graph dumps (*.gstep *.gslog *.json *.gz *.trace *.sqlite "
    "*.nsys-rep *.pickle *.pkl *.dot *.gv);;All files (*)";

/// A capture or a dump has a document, and a trace or a run has none.
struct Opened {
    DocumentPtr document;
    std::vector<OpenedFile> opened_files;
    std::optional<RunReport> run;
    Paths run_folders;
    std::int64_t kept_replay = 0;
    std::shared_ptr<const MemoryMap> memory;
};

/// Also true of a damaged report, which would otherwise be taken for a trace.
bool stands_for_run(const std::filesystem::path& path) {
    if (is_run_report(path)) {
        return true;
    }
    std::string first_key;
    return path.filename() == run_report_name &&
           open_for_reading(path).ignore() >> std::setw(16) >> first_key &&
           (first_key == R"("command":)" || first_key == R"("captures":)");
}

OpenedFile timeline_file(const std::filesystem::path& file, const ImportProgress& progress) {
    if (kind_of_file(file) == FileKind::graph_dump) {
        throw InputError("{} is a CUDA graph dump, which has no times to put on a timeline", file.string());
    }
    return OpenedFile::load(file, {}, {progress});
}

Paths native_paths(const QStringList& paths) {
    Paths native;
    std::ranges::transform(paths, std::back_inserter(native), native_path);
    return native;
}

Opened open_ranks_or_nodes(const Paths& paths, const ImportProgress& progress) {
    Paths folders = run_folders(paths);
    if (folders.empty()) {
        return {.opened_files = stack_ranks(find_job_files(paths, progress), {progress})};
    }
    std::ranges::for_each(folders,
                          [](std::filesystem::path& folder) { folder = std::filesystem::canonical(folder); });
    return {.run = read_nodes(folders), .run_folders = folders};
}

Opened open_any(const std::filesystem::path& file, const ImportProgress& progress) {
    if (const auto [capture, wanted] = split_run(file); wanted.starts_with("replay-")) {
        const DocumentPtr document = Document::load(capture);
        return {.document = document, .kept_replay = find_kept_replay(document->capture, capture, wanted)};
    }
    if (names_a_job({file})) {
        return open_ranks_or_nodes({file}, progress);
    }
    if (stands_for_run(file)) {
        const std::filesystem::path report = std::filesystem::canonical(file);
        return {.run = read_run_report(file),
                .run_folders = {file.filename() == run_report_name ? report.parent_path() : report}};
    }
    const FileKind kind = kind_of_file(file);
    if (const bool is_log = kind == FileKind::capture && is_process_log(file);
        is_log || kind == FileKind::memory_snapshot) {
        return {.memory = std::make_shared<const MemoryMap>(is_log ? memory_map_of_log(file)
                                                                   : import_memory_snapshot(file, progress))};
    }
    if (kind == FileKind::capture) {
        return {Document::load(file)};
    }
    const OpenedFile opened_file = OpenedFile::load(file, {}, {progress});
    return {opened_file.dump ? Document::of_dump(file, opened_file.dump) : nullptr, {opened_file}};
}

}  // namespace

FileOpener::FileOpener(const WindowParts& parts, UnsavedWork& unsaved) : parts_(parts), unsaved_(unsaved) {
    connect(&parts.status.cancel_button(), &QPushButton::clicked, this, &FileOpener::cancel_loading);
}

FileOpener::~FileOpener() {
    cancel_loading();
}

template <typename Load, typename Done>
void FileOpener::load_in_background(const QString& path, const Load& load, const Done& done,
                                    bool closes_files) {
    cancel_loading();
    const auto cancelled = loading_cancelled_ = std::make_shared<std::atomic<bool>>(false);
    const QString stage = "Opening " + QFileInfo(path).fileName();
    const auto advance = on_ui_thread<double>(this, [this, stage, cancelled](double fraction) {
        if (!*cancelled) {
            parts_.status.show_progress(stage, fraction);
        }
    });
    const ImportProgress progress = [advance, cancelled, last_ns = std::int64_t()](double fraction) mutable {
        if (*cancelled) {
            throw InputError("cancelled");
        }
        if (now_ns() - last_ns > progress_pause_ns) {
            advance(fraction);
            last_ns = now_ns();
        }
    };
    parts_.status.show_progress(stage, -1);
    parts_.status.cancel_button().show();
    in_background(
        this, [load, progress, file = native_path(path)] { return load(file, progress); },
        [this, cancelled, done, path, closes_files, began_ns = now_ns()](const auto& loaded) {
            if (!*cancelled) {
                spdlog::info("read {} in {}", one_line(path.toStdString()),
                             duration_text(static_cast<double>(now_ns() - began_ns)));
                cancel_loading();
                closes_files ? unsaved_.confirm([done, loaded] { done(loaded); }) : done(loaded);
            }
        },
        [this, cancelled](const QString& error) {
            if (!*cancelled) {
                cancel_loading();
                parts_.notice.report(error);
            }
        });
}

void FileOpener::cancel_loading() {
    if (loading_cancelled_) {
        *std::exchange(loading_cancelled_, nullptr) = true;
        parts_.status.cancel_button().hide();
        parts_.status.show_progress({}, 0);
    }
}

void FileOpener::open_file(const QString& path, const QString& below) {
    load_in_background(path, open_any, [this, path, below](const Opened& opened) {
        if (opened.run) {
            if (opened.run_folders.size() > 1) {
                add_recent(path);
            }
            Q_EMIT run_read(opened.run_folders, *opened.run);
            return;
        }
        add_recent(path);
        parts_.pages.workspace().clear_output();
        close_files();
        if (opened.memory) {
            parts_.pages.address_map().open(opened.memory);
            if (!opened.memory->warnings.empty()) {
                parts_.notice.report(sentence(qt(opened.memory->warnings.front())));
            }
        } else if (!opened.document) {
            parts_.trace.open(opened.opened_files);
        } else {
            (opened.document->dump ? parts_.pages.dump().session() : parts_.session)
                .open(opened.document, {}, {}, opened.kept_replay);
        }
        report_import(opened.opened_files);
        if (!below.isEmpty()) {
            open_below(below);
        }
    });
}

void FileOpener::open_job(const QStringList& paths) {
    load_in_background(
        paths.front(),
        [all = native_paths(paths)](const std::filesystem::path& /*first*/, const ImportProgress& progress) {
            return open_ranks_or_nodes(all, progress);
        },
        [this](const Opened& opened) {
            opened.run ? Q_EMIT run_read(opened.run_folders, *opened.run) : show_stacked(opened.opened_files);
        });
}

void FileOpener::open_several(const QStringList& paths) {
    if (paths.size() != 2) {
        return paths.size() > 2 ? open_job(paths) : open_file(paths.value(0));
    }
    load_in_background(
        paths.front(),
        [both = native_paths(paths)](const std::filesystem::path& /*first*/, const ImportProgress& progress) {
            return names_a_job({both.front()}) || names_a_job({both.back()}) ||
                   are_ranks_of_one_job(both, progress);
        },
        [this, paths](bool is_job) { is_job ? open_job(paths) : open_file(paths.front(), paths.back()); },
        false);
}

void FileOpener::open_ranks(std::function<JobFiles(const ImportProgress&)> find) {
    load_in_background(
        "the ranks",
        [find = std::move(find)](const std::filesystem::path& /*name*/, const ImportProgress& progress) {
            return stack_ranks(find(progress), {progress});
        },
        [this](const std::vector<OpenedFile>& ranks) { show_stacked(ranks); });
}

void FileOpener::show_stacked(const std::vector<OpenedFile>& ranks) {
    parts_.pages.workspace().clear_output();
    close_files();
    parts_.trace.open(ranks);
    report_import(ranks);
}

void FileOpener::open_capture(const QString& path, std::function<DocumentPtr(const Capture&)> find_earlier,
                              std::function<void()> done, std::int64_t kept_replay) {
    load_in_background(
        path,
        [find_earlier = std::move(find_earlier)](const std::filesystem::path& file,
                                                 const ImportProgress& /*progress*/) {
            const DocumentPtr document = Document::load(file);
            return std::pair(document, find_earlier(document->capture));
        },
        [this, kept_replay, done = std::move(done)](const std::pair<DocumentPtr, DocumentPtr>& loaded) {
            parts_.pages.workspace().clear_output();
            std::unique_ptr<EngineLink> engine = parts_.session.engine().take_link_for(*loaded.first);
            close_files();
            parts_.session.open(loaded.first, std::move(engine), loaded.second, kept_replay);
            done();
        });
}

void FileOpener::open_below(const QString& path) {
    if (parts_.pages.timeline() == nullptr) {
        return parts_.notice.report("Only a capture or a trace has a timeline to put another below.");
    }
    if (parts_.pages.timeline()->stack() != nullptr) {
        return parts_.notice.report(
            "A job's ranks take no further file. The Diff tab compares any two of them.");
    }
    load_in_background(
        path, timeline_file,
        [this](const OpenedFile& opened_file) {
            parts_.pages.timeline()->replace({parts_.pages.timeline()->opened_files().front(), opened_file});
            parts_.pages.workspace().show_timeline();
            report_import(parts_.pages.timeline()->opened_files());
        },
        false);
}

void FileOpener::report_import(const std::vector<OpenedFile>& opened_files) {
    QStringList lines;
    for (const OpenedFile& opened_file : opened_files) {
        for (const std::string& note : opened_file.notes()) {
            lines.append(qt(note) + ".");
        }
    }
    if (lines.size() > most_import_notes + 1) {
        const qsizetype more = lines.size() - most_import_notes;
        lines.resize(most_import_notes);
        lines.append(qt(count_text(more, "more warning") + "; graphstep info lists them all."));
    }
    if (!lines.isEmpty()) {
        parts_.notice.report(lines.join('\n'));
    }
}

void FileOpener::close_files() {
    cancel_loading();
    close_imports();
    if (parts_.session.document()) {
        parts_.session.open(nullptr);
    }
    // A capture is many small blocks, whose pages glibc would keep for good.
    ::malloc_trim(0);
}

void FileOpener::close_imports() {
    if (parts_.pages.address_map().map()) {
        parts_.pages.address_map().open(nullptr);
    }
    if (!parts_.trace.opened_files().empty()) {
        parts_.trace.open({});
    }
    if (parts_.pages.dump().session().document()) {
        parts_.pages.dump().session().open(nullptr);
    }
}

void FileOpener::choose_file_to_open() {
    choose_several(&parts_.window, "Open", any_filter,
                   [this](const QStringList& paths) { open_several(paths); });
}

void FileOpener::choose_folders_to_open() {
    choose_several(&parts_.window, "Open a Run's Folders, or a Folder of Traces", {},
                   [this](const QStringList& paths) { open_several(paths); });
}

void FileOpener::choose_file_to_open_below() {
    choose_file(&parts_.window, "Add a Timeline Below", any_filter, {},
                [this](const QString& path) { open_below(path); });
}

}  // namespace graphstep
