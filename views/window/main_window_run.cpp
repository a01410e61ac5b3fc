// Running a program, and going between its list and its captures.

#include <QFileInfo>
#include <QMenu>
#include <QStatusBar>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/io/capture_file.h"
#include "views/notice/notice_bar.h"
#include "views/notice/verdict_banner.h"
#include "views/run/launch_dialog.h"
#include "views/run/run_list.h"
#include "views/run/run_page.h"
#include "views/theme/widgets.h"
#include "views/timeline/timeline_panel.h"
#include "views/window/main_window.h"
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

void MainWindow::add_run_actions(QMenu* menu, QToolBar* tools) {
    add_tool(tools,
             add_action(
                 menu, "launch", "R&un a Program…", Qt::CTRL | Qt::SHIFT | Qt::Key_R,
                 [this] { ask_for_launch(); }, Needs::nothing),
             "run", "Run");
    show_run_ = add_action(
        menu, "show_run", "Back to the Run's L&ist", Qt::ALT | Qt::Key_Left, [this] { show_run(); },
        Needs::nothing);
    show_run_->setIconText("‹ All Captures");
    keep_keys_in_tooltip(show_run_, "Back to the run's list");
    show_ranks_ = add_action(
        menu, "show_ranks", "Ran&ks' Timeline", Qt::CTRL | Qt::SHIFT | Qt::Key_K, [this] { show_ranks(); },
        Needs::nothing);
    show_ranks_->setIconText("All Ranks");
    keep_keys_in_tooltip(show_ranks_, "All ranks in one timeline, aligned on their collectives");
    banner_->add_button(show_ranks_);
    banner_->add_button(show_run_);
    trace_page_->add_way_back(show_run_);
    run_page_->offer_ranks(show_ranks_);
    stop_run_ = add_action(
        menu, "stop_run", "Stop the Program", Qt::CTRL | Qt::Key_F2, [this] { run_.stop(); }, Needs::nothing);
}

void MainWindow::connect_run() {
    connect(run_page_, &RunPage::again_requested, this, &MainWindow::run_again);
    connect(&run_page_->list(), &RunList::capture_chosen, this, &MainWindow::open_run_capture);
    connect(&run_page_->list(), &RunList::failed, this, [this](const QString& why) { notice_->report(why); });
    connect(&trace_, &TimelineState::rank_requested, this, &MainWindow::open_rank);
    connect(&run_, &ProgramRun::replaced, this, [this] {
        if (run_.is_open()) {
            close_files();
        }
        run_in_front_ = run_.is_open();
        follow_files();
    });
    connect(&run_, &ProgramRun::state_changed, this, &MainWindow::follow_run);
    connect(&run_, &ProgramRun::report_changed, this, [this] {
        if (run_.launch() && !(run_.report().captures.empty() && run_.report().ending.empty())) {
            settings::add_recent_file(qt_path(run_.folder()));
        }
        offer_amendments();
    });
}

void MainWindow::follow_run() {
    show_run_->setEnabled(run_.is_open() && !run_in_front_);
    const bool came_from_ranks =
        session_.document() && std::ranges::count(rank_files_, session_.document()->file) > 0;
    show_ranks_->setEnabled(run_in_front_ || shown_run_capture() != no_id ? run_has_ranks()
                                                                          : came_from_ranks);
    stop_run_->setEnabled(run_.running());
    run_status_->setVisible(run_.launch() && !run_in_front_);
    run_status_->setText(run_.state_text() + ", with " +
                         qt(count_text(std::ssize(run_.report().captures), "capture")) + " ·");
}

void MainWindow::ask_for_launch(const std::optional<Launch>& given) {
    const QString python = qt_path(session_.engine().settings.python);
    auto* dialog = new LaunchDialog(given ? *given : Launch::last(python, session_.engine().settings.host),
                                    python, this);
    dialog->on_launch = [this](const Launch& chosen) { launch(chosen); };
    dialog->open();
}

void MainWindow::launch(const Launch& chosen) {
    // The captures are replayed with the PyTorch that made them. A launcher such as torchrun is no Python.
    if (const QString path = chosen.interpreter_path(); QFileInfo(path).fileName().startsWith("python")) {
        session_.engine().settings.python = native_path(path);
    }
    if (const Host host = chosen.remote_host()) {
        session_.engine().settings.agreed_hosts[host.name] = host;
    }
    run_.start(chosen);
    show_run();
}

void MainWindow::run_again() {
    if (!run_.launch()) {
        // A report may come from anyone, so its command is shown before it is run.
        return ask_for_launch(Launch::of_report(run_.report(), qt_path(run_.folder())));
    }
    const Launch same = *run_.launch();
    if (const std::optional<Launch::Problem> problem = same.problem()) {
        return notice_->report(problem->text, "Change the Launch…", [this, same] { ask_for_launch(same); });
    }
    launch(same);
}

void MainWindow::capture_again() {
    if (run_in_front_ || shown_run_capture() != no_id) {
        run_again();
    } else if (const CheckOptions& options = session_.document()->capture.options;
               options.maker == Maker::check) {
        capture(options, true);
    } else {
        notice_->report("A running program made this capture, so only that program can make it again.",
                        "Run a Program…", [this] { ask_for_launch(); });
    }
}

void MainWindow::show_run() {
    cancel_loading();
    run_in_front_ = true;
    follow_files();
}

void MainWindow::once_run_is_stopped(const QString& offer, std::function<void()> action) {
    run_.running() ? notice_->report("The program is still running.", offer, std::move(action)) : action();
}

void MainWindow::open_run(const Paths& folders, const RunReport& report) {
    if (std::error_code gone; run_.running() && folders.size() == 1 &&
                              std::filesystem::equivalent(folders.front(), run_.folder(), gone)) {
        return show_run();
    }
    once_run_is_stopped("Stop It and Open", [this, folders, report] {
        if (folders.size() == 1) {
            settings::add_recent_file(qt_path(folders.front()));
        }
        run_.open(folders, report);
    });
}

int MainWindow::shown_run_capture() const {
    return session_.document() ? run_.index_of(session_.document()->file) : no_id;
}

bool MainWindow::shown_capture_is_amended() const {
    const int index = shown_run_capture();
    return index != no_id &&
           run_.report().captures[index].findings.size() > session_.document()->capture.findings.size();
}

// Reloading unasked would lose the user's place.
void MainWindow::offer_amendments() {
    if (!run_in_front_ && shown_capture_is_amended()) {
        notice_->report("The program's replays have shown more about this capture.", "Show the New Findings",
                        [this] {
                            if (shown_run_capture() != no_id) {
                                open_run_capture(shown_run_capture(), no_id);
                            }
                        });
    }
}

bool MainWindow::run_has_ranks() const {
    const std::vector<ReportedCapture>& captures = run_.report().captures;
    return std::ranges::adjacent_find(captures, std::not_equal_to(), &ReportedCapture::rank) !=
           captures.end();
}

void MainWindow::show_ranks() {
    if (run_in_front_ || shown_run_capture() != no_id) {
        const int like = run_in_front_ ? run_page_->list().chosen_capture() : shown_run_capture();
        open_ranks([report = run_.report(), like](const ImportProgress& /*progress*/) {
            return files_of_run(report, like);
        });
    } else {
        open_ranks(std::bind_front(find_job_files, rank_files_));
    }
}

void MainWindow::open_rank(int member, OpId op, int compared_member) {
    const std::vector<Subject>& ranks = trace_.subjects();
    rank_files_.clear();
    std::ranges::transform(ranks, std::back_inserter(rank_files_),
                           [](const Subject& rank) { return std::filesystem::absolute(rank.file); });
    open_capture(
        qt_path(rank_files_[member]), [](const Capture& /*later*/) { return nullptr; },
        [this, op, stacked_run = ranks[member].capture->main_run,
         other = compared_member == no_id ? QString() : qt_path(rank_files_[compared_member])] {
            // A capture that failed in a retrace shows that call, whose ops have other numbers.
            if (session_.document()->capture.main_run == stacked_run) {
                session_.select_op(op);
            }
            if (!other.isEmpty()) {
                session_.compare_with_file(other);
            }
        });
}

void MainWindow::open_run_capture(int index, int finding) {
    const auto show_finding = [this, finding] {
        if (finding != no_id && finding < std::ssize(session_.document()->capture.findings)) {
            workspace_->show_problems();
            session_.select_finding(finding);
        }
    };
    if (index == shown_run_capture() && !shown_capture_is_amended()) {
        run_in_front_ = false;
        follow_files();
        workspace_->focus_ops();
        return show_finding();
    }
    open_capture(
        qt_path(run_.report().captures[index].file),
        [file = run_.earlier_file(index), running = run_.running()](const Capture& later) {
            return file.empty() ? nullptr : earlier_capture(file, later, running);
        },
        [this, show_finding] {
            show_finding();
            offer_amendments();
        });
}

}  // namespace graphstep
