#include <QMenuBar>
#include <QToolBar>

#include "views/address_map/address_map_page.h"
#include "views/address_map/address_map_view.h"
#include "views/graph/dump_page.h"
#include "views/graph/graph_panel.h"
#include "views/graph/graph_view.h"
#include "views/inspector/tensor_links.h"
#include "views/notice/prompt_dialog.h"
#include "views/theme/widgets.h"
#include "views/timeline/timeline_panel.h"
#include "views/window/menus/menus.h"
#include "views/window/workspace.h"

namespace graphstep {

void Menus::build_go_menu(QToolBar* tools) {
    QMenu* menu = parts_.window.menuBar()->addMenu("&Go");
    add_action(
        menu, "find", "&Find…", QKeySequence::Find,
        [this] {
            if (auto* page = dynamic_cast<TimelinePanel*>(parts_.pages.currentWidget())) {
                page->start_search();
            } else if (parts_.pages.address_map().isVisible()) {
                parts_.pages.address_map().start_search();
            } else {
                parts_.session.document() ? parts_.pages.workspace().start_search()
                                          : parts_.pages.dump().graph().start_search();
            }
        },
        Needs::any_view);
    add_back_and_forward(menu);
    add_debug_places(menu);
    menu->addSeparator();
    const auto to_problem = [this](int direction) {
        parts_.pages.workspace().show_problems();
        parts_.session.step_finding(direction);
    };
    const auto to_difference = [this](int direction) {
        parts_.pages.workspace().show_diff();
        parts_.session.step_difference(direction);
    };
    add_tool(tools,
             add_action(menu, "next_problem", "Next &Problem", Qt::Key_F8, std::bind_front(to_problem, 1)),
             "problem", "Next Problem");
    add_action(menu, "previous_problem", "Previous P&roblem", Qt::SHIFT | Qt::Key_F8,
               std::bind_front(to_problem, -1));
    add_tool(tools,
             add_action(menu, "next_difference", "Next &Difference", Qt::Key_F7,
                        std::bind_front(to_difference, 1)),
             "difference", "Next Difference");
    add_action(menu, "previous_difference", "Previous D&ifference", Qt::SHIFT | Qt::Key_F7,
               std::bind_front(to_difference, -1));
    tools->addSeparator();
    add_tool(tools,
             add_action(
                 menu, "fit", "Fit &All", Qt::CTRL | Qt::Key_0,
                 [this] {
                     if (dynamic_cast<TimelinePanel*>(parts_.pages.currentWidget()) != nullptr) {
                         parts_.pages.timeline()->show_all();
                     } else if (parts_.pages.address_map().isVisible()) {
                         parts_.pages.address_map().view().fit();
                     } else {
                         parts_.session.document() ? parts_.pages.workspace().fit_graph()
                                                   : parts_.pages.dump().graph().view()->fit();
                     }
                 },
                 Needs::any_view),
             "fit", "Fit");
}

void Menus::add_back_and_forward(QMenu* menu) {
    VisitedPlaces& visited = parts_.session.visited();
    for (const int direction : {-1, 1}) {
        const bool back = direction < 0;
        QAction* action = add_action(
            menu, back ? "go_back" : "go_forward", back ? "Bac&k" : "For&ward", {},
            [&visited, direction] { visited.go(direction); }, Needs::nothing);
        action->setShortcuts({Qt::CTRL | (back ? Qt::Key_BracketLeft : Qt::Key_BracketRight),
                              back ? Qt::Key_Back : Qt::Key_Forward});
        const auto update = [this, &visited, action, direction] {
            action->setEnabled(parts_.pages.shows_capture() && visited.can_go(direction));
        };
        connect(&visited, &VisitedPlaces::changed, action, update);
        connect(&parts_.pages, &Pages::front_changed, action, update);
        action->setIconText(back ? "‹" : "›");
        keep_keys_in_tooltip(action, back ? "Back to the last selection" : "Forward");
        parts_.pages.workspace().add_ops_button(action);
    }
}

void Menus::add_debug_places(QMenu* menu) {
    Navigator& go = parts_.session.navigator();
    add_op_action(menu, "go_to", "&Go to Op…", Qt::CTRL | Qt::Key_G, [this, &go] {
        auto* dialog = new PromptDialog("Go to Op", "An op's number or type, a module, or FILE:LINE.",
                                        {{"Place", {}, true}}, &parts_.window);
        dialog->on_submit = [dialog, &go](const QStringList& texts) {
            dialog->finish(go.go_to(texts[0].toStdString()));
        };
        dialog->open();
    });
    const auto has_tensor = [this] { return parts_.session.inspection().operand() != nullptr; };
    add_op_action(
        menu, "producer", "Pr&oducer", Qt::Key_BracketLeft, [&go] { go.go_to_producer(); }, has_tensor);
    add_op_action(
        menu, "consumers", "&Consumers", Qt::Key_BracketRight,
        [this] { choose_consumer(parts_.session, &parts_.window); }, has_tensor);
    add_op_action(menu, "other_pass", "Forward or &Backward Op", Qt::CTRL | Qt::Key_B,
                  [&go] { go.go_to_other_pass(); });
}

}  // namespace graphstep
