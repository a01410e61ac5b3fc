// Opening and closing files.

#include <malloc.h>
#include <spdlog/spdlog.h>

#include <QFileInfo>
#include <QPushButton>

#include <iomanip>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/io/capture_file.h"
#include "core/report/rank_stack.h"
#include "views/graph/dump_page.h"
#include "views/notice/file_chooser.h"
#include "views/notice/notice_bar.h"
#include "views/session/background.h"
#include "views/theme/widgets.h"
#include "views/window/main_window.h"
#include "views/window/workspace.h"

namespace graphstep {
namespace {

constexpr int most_import_notes = 8;
constexpr std::int64_t progress_pause_ns = 50'000'000;
const char* const any_filter =
    "Captures, runs, traces and graph dumps (*.gstep *.json *.gz *.trace *.dot *.gv);;All files (*)";

/// A capture or a dump has a document, and a trace or a run has none.
struct Opened {
    DocumentPtr document;
    std::vector<Subject> subjects;
    std::optional<RunReport> run;
    Paths run_folders;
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

Subject timeline_subject(const std::filesystem::path& file, const ImportProgress& progress) {
    if (kind_of_file(file) == FileKind::graph_dump) {
        throw InputError("{} is a CUDA graph dump, which has no times to put on a timeline", file.string());
    }
    return Subject::load(file, {}, {progress});
}

Paths native_paths(const QStringList& paths) {
    Paths native;
    std::ranges::transform(paths, std::back_inserter(native), native_path);
    return native;
}

Opened open_ranks_or_nodes(const Paths& paths, const ImportProgress& progress) {
    Paths folders = run_folders(paths);
    if (folders.empty()) {
        return {.subjects = stack_ranks(find_job_files(paths, progress), {progress})};
    }
    std::ranges::for_each(folders,
                          [](std::filesystem::path& folder) { folder = std::filesystem::canonical(folder); });
    return {.run = read_nodes(folders), .run_folders = folders};
}

Opened open_any(const std::filesystem::path& file, const ImportProgress& progress) {
    if (names_a_job({file})) {
        return open_ranks_or_nodes({file}, progress);
    }
    if (stands_for_run(file)) {
        const std::filesystem::path report = std::filesystem::canonical(file);
        return {.run = read_run_report(file),
                .run_folders = {file.filename() == run_report_name ? report.parent_path() : report}};
    }
    if (kind_of_file(file) == FileKind::capture) {
        return {Document::load(file)};
    }
    const Subject subject = Subject::load(file, {}, {progress});
    return {subject.dump ? Document::of_dump(file, subject.dump) : nullptr, {subject}};
}

}  // namespace

template <typename Load, typename Done>
void MainWindow::load_in_background(const QString& path, const Load& load, const Done& done) {
    cancel_loading();
    const auto cancelled = loading_cancelled_ = std::make_shared<std::atomic<bool>>(false);
    const QString stage = "Opening " + QFileInfo(path).fileName();
    const auto advance = on_ui_thread<double>(this, [this, stage, cancelled](double fraction) {
        if (!*cancelled) {
            show_progress(stage, fraction);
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
    show_progress(stage, -1);
    cancel_->show();
    in_background(
        this, [load, progress, file = native_path(path)] { return load(file, progress); },
        [this, cancelled, done, path, began_ns = now_ns()](const auto& loaded) {
            if (!*cancelled) {
                spdlog::info("read {} in {}", one_line(path.toStdString()),
                             duration_text(static_cast<double>(now_ns() - began_ns)));
                cancel_loading();
                done(loaded);
            }
        },
        [this, cancelled](const QString& error) {
            if (!*cancelled) {
                cancel_loading();
                notice_->report(error);
            }
        });
}

void MainWindow::cancel_loading() {
    if (loading_cancelled_) {
        *std::exchange(loading_cancelled_, nullptr) = true;
        cancel_->hide();
        show_progress({}, 0);
    }
}

void MainWindow::open_file(const QString& path, const QString& below) {
    load_in_background(path, open_any, [this, path, below](const Opened& opened) {
        if (opened.run) {
            if (opened.run_folders.size() > 1) {
                settings::add_recent_file(path);
            }
            return open_run(opened.run_folders, *opened.run);
        }
        settings::add_recent_file(path);
        workspace_->clear_output();
        close_files();
        if (!opened.document) {
            trace_.open(opened.subjects);
        } else {
            (opened.document->dump ? dump_page_->session() : session_).open(opened.document);
        }
        report_import(opened.subjects);
        if (!below.isEmpty()) {
            open_below(below);
        }
    });
}

void MainWindow::open_job(const QStringList& paths) {
    load_in_background(
        paths.front(),
        [all = native_paths(paths)](const std::filesystem::path& /*first*/, const ImportProgress& progress) {
            return open_ranks_or_nodes(all, progress);
        },
        [this](const Opened& opened) {
            opened.run ? open_run(opened.run_folders, *opened.run) : show_stacked(opened.subjects);
        });
}

void MainWindow::open_several(const QStringList& paths) {
    if (paths.size() != 2) {
        return paths.size() > 2 ? open_job(paths) : open_file(paths.value(0));
    }
    load_in_background(
        paths.front(),
        [both = native_paths(paths)](const std::filesystem::path& /*first*/, const ImportProgress& progress) {
            return names_a_job({both.front()}) || names_a_job({both.back()}) ||
                   are_ranks_of_one_job(both, progress);
        },
        [this, paths](bool is_job) { is_job ? open_job(paths) : open_file(paths.front(), paths.back()); });
}

void MainWindow::open_ranks(std::function<JobFiles(const ImportProgress&)> find) {
    load_in_background(
        "the ranks",
        [find = std::move(find)](const std::filesystem::path& /*name*/, const ImportProgress& progress) {
            return stack_ranks(find(progress), {progress});
        },
        [this](const std::vector<Subject>& ranks) { show_stacked(ranks); });
}

void MainWindow::show_stacked(const std::vector<Subject>& ranks) {
    workspace_->clear_output();
    close_files();
    trace_.open(ranks);
    report_import(ranks);
}

void MainWindow::open_capture(const QString& path, std::function<DocumentPtr(const Capture&)> find_earlier,
                              std::function<void()> done) {
    load_in_background(
        path,
        [find_earlier = std::move(find_earlier)](const std::filesystem::path& file,
                                                 const ImportProgress& /*progress*/) {
            const DocumentPtr document = Document::load(file);
            return std::pair(document, find_earlier(document->capture));
        },
        [this, done = std::move(done)](const std::pair<DocumentPtr, DocumentPtr>& loaded) {
            workspace_->clear_output();
            close_files();
            session_.open(loaded.first, {}, loaded.second);
            done();
        });
}

void MainWindow::open_below(const QString& path) {
    if (timeline() == nullptr) {
        return notice_->report("Only a capture or a trace has a timeline to put another below.");
    }
    if (timeline()->stack() != nullptr) {
        return notice_->report("A job's ranks take no further file. The Diff tab compares any two of them.");
    }
    load_in_background(path, timeline_subject, [this](const Subject& subject) {
        timeline()->replace({timeline()->subjects().front(), subject});
        workspace_->show_timeline();
        report_import(timeline()->subjects());
    });
}

void MainWindow::report_import(const std::vector<Subject>& subjects) {
    QStringList lines;
    for (const Subject& subject : subjects) {
        for (const std::string& note : subject.notes()) {
            lines.append(qt(note) + ".");
        }
    }
    if (lines.size() > most_import_notes + 1) {
        const qsizetype more = lines.size() - most_import_notes;
        lines.resize(most_import_notes);
        lines.append(qt(count_text(more, "more warning") + "; graphstep info lists them all."));
    }
    if (!lines.isEmpty()) {
        notice_->report(lines.join('\n'));
    }
}

void MainWindow::close_front() {
    if (!run_in_front_) {
        return close_files();
    }
    once_run_is_stopped("Stop It and Close", [this] {
        close_files();
        run_.close();
    });
}

void MainWindow::close_files() {
    cancel_loading();
    close_imports();
    if (session_.document()) {
        session_.open(nullptr);
    }
    // A capture is many small blocks, whose pages glibc would keep for good.
    ::malloc_trim(0);
}

void MainWindow::close_imports() {
    if (!trace_.subjects().empty()) {
        trace_.open({});
    }
    if (dump_page_->session().document()) {
        dump_page_->session().open(nullptr);
    }
}

void MainWindow::choose_file_to_open() {
    choose_several(this, "Open", any_filter, [this](const QStringList& paths) { open_several(paths); });
}

void MainWindow::choose_folders_to_open() {
    choose_several(this, "Open a Run's Folders, or a Folder of Traces", {},
                   [this](const QStringList& paths) { open_several(paths); });
}

void MainWindow::choose_file_to_open_below() {
    choose_file(this, "Add a Timeline Below", any_filter, {},
                [this](const QString& path) { open_below(path); });
}

}  // namespace graphstep
