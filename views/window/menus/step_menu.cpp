#include <QMenuBar>
#include <QToolBar>

#include "views/replay_bar/replay_bar.h"
#include "views/theme/widgets.h"
#include "views/window/menus/menus.h"
#include "views/window/workspace.h"

namespace graphstep {

void Menus::build_step_menu(QToolBar* tools) {
    QMenu* menu = parts_.window.menuBar()->addMenu("&Step");
    Navigator& go = parts_.session.navigator();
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
    QAction* interrupt = add_action(
        menu, "interrupt", "In&terrupt", Qt::Key_Escape, [this] { parts_.session.engine().interrupt(); },
        Needs::nothing);
    interrupt->setEnabled(false);
    connect(&parts_.session.engine(), &ReplayEngine::state_changed, this, [this, interrupt] {
        interrupt->setEnabled(parts_.session.engine().state() == ReplayEngine::State::ready);
    });
    add_tool(tools, interrupt, "interrupt", {});
    menu->addSeparator();
    tool("step_over", "Step &Over", Qt::Key_F6, [&go] { go.step_over(1); }, "step-over");
    add_op_action(menu, "step_back_over", "Step Back O&ver", Qt::SHIFT | Qt::Key_F6,
                  [&go] { go.step_over(-1); });
    add_op_action(menu, "step_line", "Step One Line", Qt::Key_F4, [&go] { go.step_line(1); });
    add_op_action(menu, "step_back_line", "Step Back One Line", Qt::SHIFT | Qt::Key_F4,
                  [&go] { go.step_line(-1); });
    const auto has_kernels = [this] { return !parts_.session.document()->outline.node_of_kernel.empty(); };
    add_op_action(
        menu, "step_kernel", "Step One K&ernel", Qt::CTRL | Qt::Key_F11, [&go] { go.step_kernel(1); },
        has_kernels);
    add_op_action(
        menu, "step_back_kernel", "Step Back One Kerne&l", Qt::CTRL | Qt::SHIFT | Qt::Key_F11,
        [&go] { go.step_kernel(-1); }, has_kernels);
    tool("step_into", "Step &Into", Qt::Key_F11, [&go] { go.step_into(); }, "step-into");
    tool("step_out", "Step O&ut", Qt::SHIFT | Qt::Key_F11, [&go] { go.step_out(); }, "step-out");
    add_op_action(menu, "run_to_cursor", "&Run to the Source Cursor", Qt::CTRL | Qt::Key_F10, [this, &go] {
        if (const std::optional<Frame> line = parts_.pages.workspace().source_cursor()) {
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
            parts_.pages.workspace().show_comparison();
            go.run_to_first_mismatch();
        },
        "mismatch", "First Mismatch");
    menu->addSeparator();
    add_op_action(menu, "toggle_breakpoint", "To&ggle Breakpoint", Qt::Key_F9,
                  [this] { parts_.pages.workspace().toggle_breakpoint(); });
    add_op_action(menu, "new_breakpoint", "Ne&w Breakpoint…", Qt::CTRL | Qt::Key_F9,
                  [this] { parts_.pages.workspace().start_breakpoint(); });
    add_op_action(menu, "clear_breakpoints", "Remove &All Breakpoints", Qt::CTRL | Qt::SHIFT | Qt::Key_F9,
                  [this] { parts_.session.breakpoints().clear(); });
    menu->addSeparator();
    Playback& playback = parts_.session.playback();
    add_op_action(menu, "next_replay", "Ne&xt Replay", Qt::CTRL | Qt::Key_PageDown, [this, &playback] {
        const int next = playback.replay() + 1;
        playback.change(
            [&](Scenario& scenario) { scenario.replays = std::max(scenario.replays, next + 1); }, this,
            [this, &playback, next](const QString& objection) {
                objection.isEmpty() ? playback.set_replay(next)
                                    : parts_.session.navigator().set_report({sentence(objection), "caution"});
            });
    });
    add_op_action(menu, "previous_replay", "&Previous Replay", Qt::CTRL | Qt::Key_PageUp,
                  [&playback] { playback.set_replay(playback.replay() - 1); });
    add_op_action(menu, "input_files", "Inputs from a &File…", Qt::CTRL | Qt::Key_I,
                  [this] { targets_.replay_bar.choose_input_files(); });
    tools->addSeparator();
}

}  // namespace graphstep
