// The menus that move through the replay and work on its tensors.

#include <QMenuBar>
#include <QStackedWidget>
#include <QToolBar>

#include "core/trace/describe.h"
#include "views/inspector/tensor_commands.h"
#include "views/inspector/tensor_links.h"
#include "views/notice/file_chooser.h"
#include "views/notice/prompt_dialog.h"
#include "views/replay_bar/replay_bar.h"
#include "views/theme/widgets.h"
#include "views/window/main_window.h"
#include "views/window/workspace.h"

namespace graphstep {

QAction* MainWindow::add_op_action(QMenu* menu, const char* name, const QString& text,
                                   const QKeySequence& keys, std::function<void()> action,
                                   const std::function<bool()>& possible) {
    QAction* made = add_action(menu, name, text, keys, std::move(action), Needs::nothing);
    const auto update = [this, made, possible] {
        made->setEnabled(session_.node() != no_id && !run_in_front_ && (!possible || possible()));
    };
    connect(&session_.inspection(), &Inspection::values_changed, made, update);
    connect(pages_, &QStackedWidget::currentChanged, made, update);
    update();
    return made;
}

void MainWindow::build_step_menu(QToolBar* tools) {
    QMenu* menu = menuBar()->addMenu("&Step");
    Navigator& go = session_.navigator();
    const auto tool = [&](const char* name, const QString& text, QKeyCombination keys,
                          std::function<void()> action, const QString& icon_name, const QString& label = {}) {
        add_tool(tools, add_op_action(menu, name, text, keys, std::move(action)), icon_name, label);
    };
    tool(
        "continue_back", "Continue Bac&kwards", Qt::SHIFT | Qt::Key_F5, [&go] { go.resume(true); },
        "continue-back");
    tool("step_back", "Step &Back One Op", Qt::SHIFT | Qt::Key_F10, [&go] { go.step_op(-1); }, "step-back");
    tool("step", "&Step One Op", Qt::Key_F10, [&go] { go.step_op(1); }, "step-forward");
    tool("continue", "&Continue", Qt::Key_F5, [&go] { go.resume(false); }, "continue");
    interrupt_ = add_action(
        menu, "interrupt", "In&terrupt", Qt::Key_Escape, [this] { session_.engine().interrupt(); },
        Needs::nothing);
    interrupt_->setEnabled(false);
    add_tool(tools, interrupt_, "interrupt", {});
    menu->addSeparator();
    tool("step_over", "Step &Over", Qt::Key_F6, [&go] { go.step_over(1); }, "step-over");
    add_op_action(menu, "step_back_over", "Step Back O&ver", Qt::SHIFT | Qt::Key_F6,
                  [&go] { go.step_over(-1); });
    const auto has_kernels = [this] { return !session_.document()->outline.node_of_kernel.empty(); };
    add_op_action(
        menu, "step_kernel", "Step One K&ernel", Qt::CTRL | Qt::Key_F11, [&go] { go.step_kernel(1); },
        has_kernels);
    add_op_action(
        menu, "step_back_kernel", "Step Back One Kerne&l", Qt::CTRL | Qt::SHIFT | Qt::Key_F11,
        [&go] { go.step_kernel(-1); }, has_kernels);
    tool("step_into", "Step &Into", Qt::Key_F11, [&go] { go.step_into(); }, "step-into");
    tool("step_out", "Step O&ut", Qt::SHIFT | Qt::Key_F11, [&go] { go.step_out(); }, "step-out");
    add_op_action(menu, "run_to_cursor", "&Run to the Source Cursor", Qt::CTRL | Qt::Key_F10, [this, &go] {
        if (const std::optional<Frame> line = workspace_->source_cursor()) {
            go.run_to(*line);
        }
    });
    menu->addSeparator();
    tools->addSeparator();
    tool(
        "first_nan", "Run to First &NaN", Qt::CTRL | Qt::SHIFT | Qt::Key_N, [&go] { go.run_to_first_nan(); },
        "nan", "First NaN");
    tool(
        "first_mismatch", "Run to First &Mismatch", Qt::CTRL | Qt::SHIFT | Qt::Key_M,
        [this, &go] {
            workspace_->show_comparison();
            go.run_to_first_mismatch();
        },
        "mismatch", "First Mismatch");
    menu->addSeparator();
    add_op_action(menu, "toggle_breakpoint", "To&ggle Breakpoint", Qt::Key_F9,
                  [this] { workspace_->toggle_breakpoint(); });
    add_op_action(menu, "new_breakpoint", "Ne&w Breakpoint…", Qt::CTRL | Qt::Key_F9,
                  [this] { workspace_->start_breakpoint(); });
    add_op_action(menu, "clear_breakpoints", "Remove &All Breakpoints", Qt::CTRL | Qt::SHIFT | Qt::Key_F9,
                  [this] { session_.breakpoints().clear(); });
    menu->addSeparator();
    Playback& playback = session_.playback();
    add_op_action(menu, "next_replay", "Ne&xt Replay", Qt::CTRL | Qt::Key_PageDown, [this, &playback] {
        const int next = playback.replay() + 1;
        playback.change(
            [&](Scenario& scenario) { scenario.replays = std::max(scenario.replays, next + 1); }, this,
            [this, &playback, next](const QString& objection) {
                objection.isEmpty() ? playback.set_replay(next)
                                    : session_.navigator().set_report({sentence(objection), "caution"});
            });
    });
    add_op_action(menu, "previous_replay", "&Previous Replay", Qt::CTRL | Qt::Key_PageUp,
                  [&playback] { playback.set_replay(playback.replay() - 1); });
    add_op_action(menu, "input_files", "Inputs from a &File…", Qt::CTRL | Qt::Key_I,
                  [this] { replay_bar_->choose_input_files(); });
    tools->addSeparator();
}

void MainWindow::add_debug_places(QMenu* menu) {
    Navigator& go = session_.navigator();
    add_op_action(menu, "go_to", "&Go to Op…", Qt::CTRL | Qt::Key_G, [this, &go] {
        auto* dialog = new PromptDialog("Go to Op", "An op's number or type, a module, or FILE:LINE.",
                                        {{"Place", {}}}, this);
        dialog->on_submit = [dialog, &go](const QStringList& texts) {
            dialog->finish(go.go_to(texts[0].toStdString()));
        };
        dialog->open();
    });
    const auto has_tensor = [this] { return session_.inspection().operand() != nullptr; };
    add_op_action(
        menu, "producer", "Pr&oducer", Qt::Key_BracketLeft, [&go] { go.go_to_producer(); }, has_tensor);
    add_op_action(
        menu, "consumers", "&Consumers", Qt::Key_BracketRight, [this] { choose_consumer(session_, this); },
        has_tensor);
    add_op_action(menu, "other_pass", "Forward or &Backward Op", Qt::CTRL | Qt::Key_B,
                  [&go] { go.go_to_other_pass(); });
}

void MainWindow::build_tensor_menu() {
    QMenu* menu = menuBar()->addMenu("&Tensor");
    Inspection& inspection = session_.inspection();
    for (const int direction : {1, -1}) {
        add_op_action(menu, direction > 0 ? "next_operand" : "previous_operand",
                      direction > 0 ? "&Next Operand" : "&Previous Operand",
                      Qt::ALT | (direction > 0 ? Qt::Key_Down : Qt::Key_Up),
                      [&inspection, direction] { inspection.choose(inspection.chosen() + direction); });
    }
    add_op_action(menu, "edit_slice", "S&lice", Qt::CTRL | Qt::Key_L, [this] { workspace_->focus_slice(); });
    for (int kind = 0; const auto& [name, title] :
                       {std::pair("show_grid", "&Grid"), std::pair("show_heat_map", "Heat &Map"),
                        std::pair("show_mosaic", "M&osaic"), std::pair("show_histogram", "H&istogram")}) {
        add_op_action(menu, name, title, Qt::ALT | static_cast<Qt::Key>(Qt::Key_1 + kind),
                      [this, kind] { workspace_->show_values_as(kind); });
        ++kind;
    }
    menu->addSeparator();
    // With a wrong slice the whole tensor is shown, which is not what the user asked to work on.
    const auto has_values = [&inspection] {
        return inspection.absence().isEmpty() && inspection.slice_problem().isEmpty();
    };
    const auto has_element = [&inspection] { return inspection.element_index().has_value(); };
    const auto tool = [&](QAction* action, const QString& label) {
        add_tool(workspace_->tensor_tools(), action, {}, label);
    };
    tool(add_op_action(
             menu, "worst", "Wo&rst Element", Qt::CTRL | Qt::Key_J, [this] { workspace_->go_to_worst(); },
             has_element),
         "Worst");
    tool(add_op_action(
             menu, "history", "&History of the Element", Qt::CTRL | Qt::Key_H,
             [this] { workspace_->show_history(); }, has_element),
         "History");
    tool(add_op_action(
             menu, "watch", "Pin a &Watch", Qt::CTRL | Qt::Key_P, [this] { workspace_->pin_watch(); },
             has_values),
         "Watch");
    tool(add_op_action(
             menu, "what_if", "What I&f…", Qt::CTRL | Qt::Key_T, [this] { ask_for_what_if(session_, this); },
             has_values),
         "What If");
    add_op_action(
        menu, "undo", "&Undo What-If", QKeySequence::Undo, [this] { undo_what_if(session_); },
        [this] { return !session_.playback().scenario().edits.empty(); });
    menu->addSeparator();
    tool(add_op_action(
             menu, "save_tensor", "&Save Tensor…", Qt::CTRL | Qt::SHIFT | Qt::Key_S,
             [this] {
                 choose_file(this, "Save the Tensor", "NumPy (*.npy);;Safetensors (*.safetensors)",
                             suggested_stem() + QString("-op%1.npy").arg(session_.op()),
                             [this](const QString& path) { save_tensor(session_, path); });
             },
             has_values),
         "Save");
    tool(add_op_action(
             menu, "export_op", "E&xport Op as a Script…", Qt::CTRL | Qt::SHIFT | Qt::Key_X,
             [this] {
                 choose_file(this, "Export the Op", "Python (*.py)",
                             QString("reproduce_op%1.py").arg(session_.op()),
                             [this](const QString& path) { export_op_script(session_, path); });
             },
             [this] { return session_.document()->outline[session_.node()].is_within_op(); }),
         "Export Op");
}

}  // namespace graphstep
