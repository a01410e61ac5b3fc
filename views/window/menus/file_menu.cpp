#include <QClipboard>
#include <QGuiApplication>
#include <QMenuBar>
#include <QToolBar>

#include "core/base/overloaded.h"
#include "core/report/markdown_report.h"
#include "views/address_map/address_map_page.h"
#include "views/notice/verdict_banner.h"
#include "views/program/run_page.h"
#include "views/replay_bar/reference_chooser.h"
#include "views/source/source_change_bar.h"
#include "views/theme/widgets.h"
#include "views/timeline/timeline_panel.h"
#include "views/window/menus/menus.h"
#include "views/window/settings_dialog.h"
#include "views/window/unsaved_work.h"
#include "views/window/workspace.h"

namespace graphstep {

void Menus::build_file_menu(QToolBar* tools) {
    QMenu* menu = parts_.window.menuBar()->addMenu("&File");
    add_tool(tools,
             add_action(
                 menu, "capture", "&Capture a Model…", QKeySequence::New,
                 [this] {
                     const DocumentPtr& shown = parts_.session.document();
                     const bool has_target =
                         shown && shown->capture.options.made_by == RecordingSource::check;
                     targets_.captures.capture(has_target ? shown->capture.options : CheckOptions(), false);
                 },
                 Needs::nothing),
             "capture", "Capture");
    add_run_actions(menu, tools);
    QAction* again = add_action(
        menu, "capture_again", "Capture or Run &Again", Qt::CTRL | Qt::Key_R, [this] { capture_again(); },
        Needs::capture_or_run);
    add_tool(tools, again, "again", "Again");
    targets_.source_change.add_button(again);
    menu->addSeparator();
    add_tool(tools,
             add_action(
                 menu, "open", "&Open…", QKeySequence::Open,
                 [this] { targets_.opener.choose_file_to_open(); }, Needs::nothing),
             "open", {});
    add_action(
        menu, "open_folders", "Open &Folders…", {}, [this] { targets_.opener.choose_folders_to_open(); },
        Needs::nothing);
    recent_menu_ = menu->addMenu("Open &Recent");
    connect(menu, &QMenu::aboutToShow, this, &Menus::list_recent);
    add_action(
        menu, "compare", "Compare &With…", Qt::CTRL | Qt::SHIFT | Qt::Key_O,
        [this] {
            parts_.session.document() ? choose_file_to_compare(parts_.session, &parts_.window)
                                      : targets_.opener.choose_file_to_open_below();
        },
        Needs::timeline);
    QAction* previous = add_action(
        menu, "compare_previous", "Compare With the Pre&vious Capture", {},
        [this] { parts_.session.compare_with_previous_capture(); }, Needs::nothing);
    previous->setIconText("Compare With Previous");
    previous->setToolTip("See whether the change kept the numbers");
    targets_.banner.add_offer(previous);
    connect(&parts_.pages, &Pages::front_changed, previous, [this, previous] {
        previous->setEnabled(parts_.pages.shows_capture() && !parts_.session.previous_capture().empty());
    });
    add_action(
        menu, "open_below", "Add a Timeline &Below…", {},
        [this] { targets_.opener.choose_file_to_open_below(); }, Needs::timeline);
    menu->addSeparator();
    add_tool(tools,
             add_action(menu, "save", "&Save As…", QKeySequence::Save, [this] { targets_.saver.save(true); }),
             "save", {});
    add_action(menu, "save_without_tensors", "Save Without &Tensors…", {},
               [this] { targets_.saver.save(false); });
    add_tool(tools,
             add_action(
                 menu, "export", "&Export…", Qt::CTRL | Qt::SHIFT | Qt::Key_E,
                 [this] { targets_.saver.export_figure(ExportView::timeline); }, Needs::any_file),
             "export", {});
    add_action(
        menu, "export_graph", "Export Gra&ph…", Qt::CTRL | Qt::SHIFT | Qt::Key_G,
        [this] { targets_.saver.export_graph_as(); }, Needs::graph);
    add_action(
        menu, "export_report", "Export &HTML Report…", {},
        [this] { targets_.saver.export_figure(ExportView::report); }, Needs::timeline);
    add_action(menu, "copy_report", "Copy Findings as &Markdown", Qt::CTRL | Qt::SHIFT | Qt::Key_C, [this] {
        QGuiApplication::clipboard()->setText(
            QString::fromStdString(check_markdown(parts_.session.document()->capture)));
        parts_.status.showMessage("Copied the findings.", 4000);
    });
    menu->addSeparator();
    add_action(
        menu, "settings", "Settin&gs…", Qt::CTRL | Qt::Key_Comma,
        [this] { (new SettingsDialog(parts_.session, &parts_.window))->open(); }, Needs::nothing);
    add_action(menu, "restart_engine", "Restart E&ngine", {}, [this] { parts_.session.engine().restart(); });
    menu->addSeparator();
    add_action(
        menu, "close", "C&lose", Qt::CTRL | Qt::Key_W,
        [this] { targets_.unsaved.confirm([this] { targets_.runs.close_front(); }); }, Needs::anything);
    add_action(
        menu, "quit", "&Quit", Qt::CTRL | Qt::Key_Q, [this] { parts_.window.close(); }, Needs::nothing);
    tools->addSeparator();
}

void Menus::add_run_actions(QMenu* menu, QToolBar* tools) {
    add_tool(tools,
             add_action(
                 menu, "launch", "R&un a Program…", Qt::CTRL | Qt::SHIFT | Qt::Key_R,
                 [this] { targets_.runs.ask_for_launch(); }, Needs::nothing),
             "run", "Run");
    QAction* show_run = add_action(
        menu, "show_run", "Back to the Program V&iew", Qt::ALT | Qt::Key_Left,
        [this] { targets_.runs.show_run(); }, Needs::nothing);
    show_run->setIconText("‹ Program");
    keep_keys_in_tooltip(show_run, "Back to the program view");
    QAction* show_ranks = add_action(
        menu, "show_ranks", "Ran&ks' Timeline", Qt::CTRL | Qt::SHIFT | Qt::Key_K,
        [this] { targets_.runs.show_ranks(); }, Needs::nothing);
    show_ranks->setIconText("All Ranks");
    keep_keys_in_tooltip(show_ranks, "All ranks in one timeline, aligned on their collectives");
    targets_.banner.add_button(show_ranks);
    targets_.banner.add_button(show_run);
    parts_.pages.trace_page().add_way_back(show_run);
    parts_.pages.run_page().offer_ranks(show_ranks);
    parts_.pages.address_map().add_way_back(show_run);
    QAction* show_memory = add_action(
        menu, "show_memory", "Map of the Program's Memor&y", {}, [this] { targets_.runs.show_memory(); },
        Needs::nothing);
    keep_keys_in_tooltip(show_memory, "Every allocation of the program, by address and time");
    parts_.pages.run_page().offer_memory(show_memory);
    QAction* stop_run = add_action(
        menu, "stop_run", "Stop the Program", Qt::CTRL | Qt::Key_F2, [this] { parts_.run.stop(); },
        Needs::nothing);
    QAction* keep_next = add_action(
        menu, "keep_next_replay", "Keep the Next Replay", Qt::CTRL | Qt::Key_K,
        [this] { targets_.runs.keep_next_replay(); }, Needs::nothing);
    keep_keys_in_tooltip(keep_next, "Keep the next replay of every graph");
    parts_.pages.run_page().offer_keeping(keep_next);
    connect(&targets_.runs, &RunController::changed, this, [=, this] {
        keep_next->setEnabled(parts_.run.is_open() && parts_.run.report().ending.empty() &&
                              !parts_.run.report().logs.empty());
        show_run->setEnabled(parts_.run.is_open() && !parts_.pages.is_run_in_front());
        show_ranks->setEnabled(targets_.runs.can_show_ranks());
        show_memory->setEnabled(parts_.run.is_open() && !parts_.run.report().logs.empty());
        stop_run->setEnabled(parts_.run.running());
    });
}

void Menus::capture_again() {
    if (targets_.runs.is_showing_run()) {
        targets_.runs.run_again();
    } else if (const CheckOptions& options = parts_.session.document()->capture.options;
               options.made_by == RecordingSource::check) {
        targets_.captures.capture(options, true);
    } else {
        parts_.notice.report("A running program made this capture, so only that program can make it again.",
                             "Run a Program…", [this] { targets_.runs.ask_for_launch(); });
    }
}

void Menus::open_recent(const Recent& entry) {
    std::visit(Overloaded{[this](const QString& path) { targets_.opener.open_file(path); },
                          [this](const CheckOptions& options) { targets_.captures.capture(options, true); },
                          [this](const Launch& launch) { targets_.runs.ask_for_launch(launch); }},
               entry);
}

void Menus::list_recent() {
    recent_menu_->clear();
    for (const Recent& entry : recent_entries()) {
        recent_menu_->addAction(QString(title_of(entry) + "  (" + detail_of(entry) + ")").replace("&", "&&"),
                                this, [this, entry] { open_recent(entry); });
    }
    recent_menu_->setEnabled(!recent_menu_->isEmpty());
}

}  // namespace graphstep
