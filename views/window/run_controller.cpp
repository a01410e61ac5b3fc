#include "views/window/run_controller.h"

#include <QFileInfo>
#include <QLabel>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/log/capture_file.h"
#include "views/program/replay_marks.h"
#include "views/program/run_list.h"
#include "views/program/run_page.h"
#include "views/run/launch_dialog.h"
#include "views/start/recent.h"
#include "views/theme/widgets.h"
#include "views/window/unsaved_work.h"
#include "views/window/workspace.h"

namespace graphstep {
namespace {

/// What to mark the findings of `later` against, or null if that file is gone.
DocumentPtr earlier_capture(const std::filesystem::path& file, const Capture& later, bool still_running) {
    try {
        const auto earlier = std::make_shared<Capture>(CaptureReader(file).read());
        // Only a replay shows these, so it is too early to call them fixed.
        std::erase_if(earlier->findings, [&](const Finding& finding) {
            return still_running && (finding.rule == "dead-input" || finding.rule == "overwritten-output") &&
                   std::ranges::count(later.findings, finding.rule, &Finding::rule) == 0;
        });
        return std::make_shared<const Document>(Document{.file = file, .shared_capture = earlier});
    } catch (const InputError&) {
        return nullptr;
    }
}

}  // namespace

RunController::RunController(const WindowParts& parts, FileOpener& opener) : parts_(parts), opener_(opener) {
    connect(&opener, &FileOpener::run_read, this, &RunController::open_run);
    connect(&parts.pages, &Pages::front_changed, this, &RunController::follow_run);
    connect(&parts.pages.run_page(), &RunPage::again_requested, this, &RunController::run_again);
    connect(&parts_.pages.run_page().list(), &RunList::capture_chosen, this,
            &RunController::open_run_capture);
    connect(&parts_.pages.run_page().list(), &RunList::replay_chosen, this, &RunController::open_replay);
    connect(&parts_.pages.run_page().list(), &RunList::failed, this,
            [this](const QString& why) { parts_.notice.report(why); });
    connect(&parts_.trace, &TimelineState::rank_requested, this, &RunController::open_rank);
    connect(&parts_.run, &ProgramRun::replaced, this, [this] {
        if (parts_.run.is_open()) {
            opener_.close_files();
        }
        parts_.pages.set_run_in_front(parts_.run.is_open());
    });
    connect(&parts_.run, &ProgramRun::state_changed, this, &RunController::follow_run);
    connect(&parts_.run, &ProgramRun::report_changed, this, [this] {
        if (parts_.run.launch() &&
            !(parts_.run.report().captures.empty() && parts_.run.report().ending.empty())) {
            add_recent(qt_path(parts_.run.folder()));
        }
        offer_new_findings();
    });
}

void RunController::follow_run() {
    QLabel& status = parts_.status.run_status();
    // How a program ended says nothing about a file that it did not write.
    status.setVisible(parts_.run.launch() && !parts_.pages.is_run_in_front() &&
                      (parts_.run.running() || shown_run_capture() != no_id));
    status.setText(parts_.run.state_text() + ", with " +
                   qt(count_text(std::ssize(parts_.run.report().captures), "capture")) + " ·");
    Q_EMIT changed();
}

bool RunController::can_show_ranks() const {
    if (!is_showing_run()) {
        return parts_.session.document() &&
               std::ranges::count(rank_files_, parts_.session.document()->file) > 0;
    }
    const std::vector<ReportedCapture>& captures = parts_.run.report().captures;
    return std::ranges::adjacent_find(captures, std::not_equal_to(), &ReportedCapture::rank) !=
           captures.end();
}

void RunController::ask_for_launch(const std::optional<Launch>& given) {
    const QString python = qt_path(parts_.session.engine().settings.python);
    auto* dialog = new LaunchDialog(
        given ? *given : Launch::last(python, parts_.session.engine().settings.host), python, &parts_.window);
    dialog->on_launch = [this](const Launch& chosen) {
        opener_.unsaved().confirm([this, chosen] { launch(chosen); });
    };
    dialog->open();
}

void RunController::launch(const Launch& chosen) {
    // The captures are replayed with the PyTorch that made them. A launcher such as torchrun is no Python.
    if (const QString path = chosen.interpreter_path(); QFileInfo(path).fileName().startsWith("python")) {
        parts_.session.engine().settings.python = native_path(path);
    }
    if (const Host host = chosen.remote_host()) {
        parts_.session.engine().settings.agreed_hosts[host.name] = host;
    }
    add_recent(chosen);
    parts_.run.start(chosen);
    show_run();
}

void RunController::run_again() {
    if (!parts_.run.launch()) {
        // A report may come from anyone, so its command is shown before it is run.
        return ask_for_launch(Launch::of_report(parts_.run.report(), qt_path(parts_.run.folder())));
    }
    const Launch same = *parts_.run.launch();
    if (const std::optional<Launch::Problem> problem = same.problem()) {
        return parts_.notice.report(problem->text, "Change the Launch…",
                                    [this, same] { ask_for_launch(same); });
    }
    launch(same);
}

void RunController::show_run() {
    opener_.cancel_loading();
    parts_.pages.set_run_in_front(true);
}

void RunController::close_front() {
    if (!parts_.pages.is_run_in_front()) {
        return opener_.close_files();
    }
    once_run_is_stopped("Stop It and Close", [this] {
        opener_.close_files();
        parts_.run.close();
    });
}

void RunController::once_run_is_stopped(const QString& offer, std::function<void()> action) {
    parts_.run.running() ? parts_.notice.report("The program is still running.", offer, std::move(action))
                         : action();
}

void RunController::open_run(const Paths& folders, const RunReport& report) {
    if (std::error_code gone; parts_.run.running() && folders.size() == 1 &&
                              std::filesystem::equivalent(folders.front(), parts_.run.folder(), gone)) {
        return show_run();
    }
    once_run_is_stopped("Stop It and Open", [this, folders, report] {
        if (folders.size() == 1) {
            add_recent(qt_path(folders.front()));
        }
        parts_.run.open(folders, report);
    });
}

int RunController::shown_run_capture() const {
    return parts_.session.document() ? parts_.run.index_of(parts_.session.document()->file) : no_id;
}

bool RunController::shown_capture_has_new_findings() const {
    const int index = shown_run_capture();
    return index != no_id && parts_.run.report().captures[index].findings.size() >
                                 parts_.session.document()->capture.findings.size();
}

// Reloading unasked would lose the user's place.
void RunController::offer_new_findings() {
    if (!parts_.pages.is_run_in_front() && shown_capture_has_new_findings()) {
        parts_.notice.report("The program's replays have shown more about this capture.",
                             "Show the New Findings", [this] {
                                 if (shown_run_capture() != no_id) {
                                     open_run_capture(shown_run_capture(), no_id);
                                 }
                             });
    }
}

void RunController::show_ranks() {
    if (is_showing_run()) {
        const int like = parts_.pages.is_run_in_front() ? parts_.pages.run_page().list().chosen_capture()
                                                        : shown_run_capture();
        opener_.open_ranks([report = parts_.run.report(), like](const ImportProgress& /*progress*/) {
            return files_of_run(report, like);
        });
    } else {
        opener_.open_ranks(std::bind_front(find_job_files, rank_files_));
    }
}

void RunController::show_memory() {
    opener_.open_file(qt_path(parts_.pages.run_page().chosen_log()));
}

void RunController::open_rank(int member, OpId op, int compared_member) {
    const std::vector<OpenedFile>& ranks = parts_.trace.opened_files();
    rank_files_.clear();
    std::ranges::transform(ranks, std::back_inserter(rank_files_),
                           [](const OpenedFile& rank) { return std::filesystem::absolute(rank.file); });
    opener_.open_capture(
        qt_path(rank_files_[member]), [](const Capture& /*later*/) { return nullptr; },
        [this, op, stacked_run = ranks[member].capture->main_run,
         other = compared_member == no_id ? QString() : qt_path(rank_files_[compared_member])] {
            // A capture that failed in a retrace shows that call, whose ops have other numbers.
            if (parts_.session.document()->capture.main_run == stacked_run) {
                parts_.session.select_op(op);
            }
            if (!other.isEmpty()) {
                parts_.session.compare_with_file(other);
            }
        });
}

void RunController::show_run_capture(int index, std::int64_t kept_replay, std::function<void()> then) {
    const ReportedCapture& capture = parts_.run.report().captures[index];
    if (index == shown_run_capture() && !shown_capture_has_new_findings() &&
        capture.kept_replays.size() <= parts_.session.document()->capture.kept_replays.size()) {
        parts_.pages.set_run_in_front(false);
        parts_.pages.workspace().focus_ops();
        return kept_replay > 0 ? parts_.session.show_kept_replay(kept_replay, then) : then();
    }
    opener_.open_capture(
        qt_path(capture.file),
        [file = parts_.run.earlier_file(index), running = parts_.run.running()](const Capture& later) {
            return file.empty() ? nullptr : earlier_capture(file, later, running);
        },
        [this, then = std::move(then)] {
            then();
            offer_new_findings();
        },
        kept_replay);
}

void RunController::open_run_capture(int index, int finding) {
    show_run_capture(index, 0, [this, finding] {
        if (finding != no_id && finding < std::ssize(parts_.session.document()->capture.findings)) {
            parts_.pages.workspace().show_problems();
            parts_.session.select_finding(finding);
        }
    });
}

void RunController::open_replay(int index, std::int64_t replay, std::int64_t reference) {
    if (kept_replay_of(parts_.run.report().captures[index], replay) == nullptr) {
        Launch again = parts_.run.launch().value_or(
            Launch::of_report(parts_.run.report(), qt_path(parts_.run.folder())));
        again.keep_replays = QString::number(replay);
        return parts_.notice.report(
            QString("Replay %1 was not kept, so only its figures are known.").arg(replay),
            "Run Again and Keep It…", [this, again] { ask_for_launch(again); });
    }
    show_run_capture(index, replay, [this, reference] {
        if (reference > 0) {
            parts_.pages.workspace().show_comparison();
            parts_.session.navigator().compare_with_replay(reference);
        }
    });
}

void RunController::keep_next_replay() {
    bool is_asked = request_next_replays(parts_.run.folder());
    for (const std::filesystem::path& node : parts_.run.other_nodes()) {
        is_asked |= request_next_replays(node);
    }
    is_asked ? parts_.status.showMessage("The next replay of every graph will be kept.", 4000)
             : parts_.notice.report("The program is no longer running.");
}

}  // namespace graphstep
