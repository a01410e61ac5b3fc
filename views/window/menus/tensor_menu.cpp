#include <QMenuBar>
#include <QToolBar>

#include "views/inspector/tensor_commands.h"
#include "views/notice/file_chooser.h"
#include "views/theme/widgets.h"
#include "views/window/menus/menus.h"
#include "views/window/workspace.h"

namespace graphstep {

void Menus::build_tensor_menu() {
    QMenu* menu = parts_.window.menuBar()->addMenu("&Tensor");
    Inspection& inspection = parts_.session.inspection();
    for (const int direction : {1, -1}) {
        add_op_action(menu, direction > 0 ? "next_operand" : "previous_operand",
                      direction > 0 ? "&Next Operand" : "&Previous Operand",
                      Qt::ALT | (direction > 0 ? Qt::Key_Down : Qt::Key_Up),
                      [&inspection, direction] { inspection.choose(inspection.chosen() + direction); });
    }
    add_op_action(menu, "edit_slice", "S&lice", Qt::CTRL | Qt::Key_L,
                  [this] { parts_.pages.workspace().focus_slice(); });
    for (int kind = 0; const auto& [name, title] :
                       {std::pair("show_grid", "&Grid"), std::pair("show_heat_map", "Heat &Map"),
                        std::pair("show_mosaic", "M&osaic"), std::pair("show_histogram", "H&istogram"),
                        std::pair("show_image", "RG&B Image")}) {
        add_op_action(menu, name, title, Qt::ALT | static_cast<Qt::Key>(Qt::Key_1 + kind),
                      [this, kind] { parts_.pages.workspace().show_values_as(kind); });
        ++kind;
    }
    menu->addSeparator();
    // With a wrong slice the whole tensor is shown, which is not what the user asked to work on.
    const auto has_values = [&inspection] {
        return inspection.absence().isEmpty() && inspection.slice_problem().isEmpty();
    };
    const auto has_element = [&inspection] { return inspection.element_index().has_value(); };
    const auto tool = [&](QAction* action, const QString& label) {
        add_tool(parts_.pages.workspace().tensor_tools(), action, {}, label);
    };
    tool(add_op_action(
             menu, "worst", "Wo&rst Element", Qt::CTRL | Qt::Key_J,
             [this] { parts_.pages.workspace().go_to_worst(); }, has_element),
         "Worst");
    tool(add_op_action(
             menu, "history", "&History of the Element", Qt::CTRL | Qt::Key_H,
             [this] { parts_.pages.workspace().show_history(); }, has_element),
         "History");
    tool(add_op_action(
             menu, "provenance", "Origin of the &Element", Qt::CTRL | Qt::SHIFT | Qt::Key_H,
             [this] { parts_.pages.workspace().show_provenance(); }, has_element),
         "Origin");
    tool(add_op_action(
             menu, "hold", "Hol&d for Comparison", Qt::CTRL | Qt::SHIFT | Qt::Key_D,
             [this, &inspection] {
                 inspection.hold();
                 parts_.pages.workspace().show_comparison();
             },
             has_values),
         "Hold");
    add_op_action(menu, "console", "&Console", Qt::CTRL | Qt::Key_E,
                  [this] { parts_.pages.workspace().show_console(); });
    tool(add_op_action(
             menu, "watch", "Pin a &Watch", Qt::CTRL | Qt::Key_P,
             [this] { parts_.pages.workspace().pin_watch(); }, has_values),
         "Watch");
    tool(add_op_action(
             menu, "what_if", "What I&f…", Qt::CTRL | Qt::Key_T,
             [this] { ask_for_what_if(parts_.session, &parts_.window); }, has_values),
         "What If");
    add_op_action(
        menu, "undo", "&Undo What-If", QKeySequence::Undo, [this] { undo_what_if(parts_.session); },
        [this] { return !parts_.session.playback().scenario().edits.empty(); });
    menu->addSeparator();
    tool(add_op_action(
             menu, "save_tensor", "&Save Tensor…", Qt::CTRL | Qt::SHIFT | Qt::Key_S,
             [this] {
                 choose_file(&parts_.window, "Save the Tensor", "NumPy (*.npy);;Safetensors (*.safetensors)",
                             targets_.saver.suggested_stem() + QString("-op%1.npy").arg(parts_.session.op()),
                             [this](const QString& path) { save_tensor(parts_.session, path); });
             },
             has_values),
         "Save");
    add_op_action(
        menu, "export_op", "E&xport Op as a Script…", Qt::CTRL | Qt::SHIFT | Qt::Key_X,
        [this] {
            choose_file(&parts_.window, "Export the Op", "Python (*.py)",
                        QString("reproduce_op%1.py").arg(parts_.session.op()),
                        [this](const QString& path) { export_op_script(parts_.session, path); });
        },
        [this] { return parts_.session.document()->outline[parts_.session.node()].is_within_op(); });
}

}  // namespace graphstep
