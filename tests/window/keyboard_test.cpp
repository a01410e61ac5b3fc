#include <QApplication>
#include <QDialog>
#include <QLineEdit>
#include <QMenu>
#include <QMenuBar>
#include <QPushButton>
#include <QSettings>
#include <QTreeWidget>

#include <set>

#include "tests/window/driver.h"
#include "views/commands/fuzzy_match.h"
#include "views/graph/graph_view.h"
#include "views/keys/command_list.h"

namespace graphstep {
namespace {

class Keyboard : public WindowTest {
protected:
    QString focused() { return window.focusWidget()->objectName(); }

    QStringList palette_rows(const QString& typed) {
        press(Qt::CTRL | Qt::SHIFT | Qt::Key_P);
        QWidget* palette = QApplication::activePopupWidget();
        QTest::keyClicks(palette->findChild<QLineEdit*>(), typed);
        QStringList rows;
        for (QTreeWidgetItemIterator item(palette->findChild<QTreeWidget*>()); *item != nullptr; ++item) {
            rows.append(((*item)->text(0) + " " + (*item)->text(1)).trimmed());
        }
        return rows;
    }

    static QStringList menu_titles() {
        wait_until([] { return qobject_cast<QMenu*>(QApplication::activePopupWidget()) != nullptr; });
        QStringList titles;
        for (const QAction* action : QApplication::activePopupWidget()->actions()) {
            titles.append(title_of(*action));
        }
        return titles;
    }
};

TEST_F(Keyboard, NoKeyHasTwoMeanings) {
    std::set<QKeySequence> taken;
    const auto take = [](std::set<QKeySequence>& among, const QKeySequence& keys, const QString& owner) {
        EXPECT_TRUE(keys.isEmpty() || among.insert(keys).second)
            << keys.toString().toStdString() << " of " << owner.toStdString();
    };
    for (const QAction* action : window.findChildren<QAction*>()) {
        for (const QKeySequence& keys :
             action->shortcutContext() == Qt::WidgetShortcut ? QList<QKeySequence>() : action->shortcuts()) {
            take(taken, keys, action->text());
        }
    }
    EXPECT_GT(taken.size(), 60);
    for (const QAction* menu : window.menuBar()->actions()) {
        take(taken, QKeySequence::mnemonic(menu->text()), menu->text());
    }
    for (const QLabel* label : window.findChildren<QLabel*>()) {
        take(taken, label->buddy() != nullptr ? QKeySequence::mnemonic(label->text()) : QKeySequence(),
             label->text());
    }
    for (const QMenu* menu : window.menuBar()->findChildren<QMenu*>()) {
        std::set<QKeySequence> letters;
        for (const QAction* action : menu->actions()) {
            take(letters, QKeySequence::mnemonic(action->text()), action->text());
        }
    }

    std::map<QString, std::set<QKeySequence>> of_views;
    QStringList shared;
    for (const Command& command : all_view_commands(window)) {
        for (const QKeySequence& keys : command.keys) {
            take(of_views[command.place], keys, command.full_title());
            if (taken.contains(keys)) {
                shared.append(command.place + " " + keys.toString());
            }
        }
    }
    // The window's [ and ] need a capture, and the timeline takes Esc only while it has a range.
    EXPECT_EQ(shared, (QStringList{"Timeline [", "Timeline ]", "Timeline Esc"}));
}

TEST_F(Keyboard, ThePaletteFindsAndRunsCommands) {
    EXPECT_EQ(palette_rows("").size(), std::ssize(menu_commands(window)));
    type_keys(Qt::Key_Escape);
    EXPECT_EQ(palette_rows("step one op").value(0), "Step ▸ Step One Op F10");
    type_keys(Qt::Key_Return);
    ASSERT_NE(QApplication::activePopupWidget(), nullptr) << "a disabled command was run";
    type_keys(Qt::Key_Escape);

    open_without_values("data_dependent_loop");
    EXPECT_EQ(palette_rows("gtp sourc").value(0), "View ▸ Go to Panel ▸ Source Ctrl+6");
    type_keys(Qt::Key_Return);
    EXPECT_EQ(focused(), "source");
    EXPECT_EQ(palette_rows("line editor").value(0), "Source ▸ Open the line in your editor Enter");
    type_keys(Qt::Key_Escape);
    EXPECT_EQ(palette_rows("").value(0), "View ▸ Go to Panel ▸ Source Ctrl+6");
    type_keys(Qt::Key_Escape);
    EXPECT_EQ(palette_rows("qqq"), QStringList());
    type_keys(Qt::Key_Escape);
}

TEST(FuzzyMatch, PrefersStartsAndRunsAndRefusesStrewnLetters) {
    EXPECT_GT(fuzzy_score("fn", "Run to First NaN"), fuzzy_score("fn", "Find"));
    EXPECT_GT(fuzzy_score("over", "Step Over"), fuzzy_score("over", "Remove Marker"));
    EXPECT_TRUE(fuzzy_score("DARK theme", "View ▸ Theme ▸ Dark"));
    EXPECT_FALSE(fuzzy_score("uotl", "Run to the Source Cursor, finally"));
    EXPECT_FALSE(fuzzy_score("x", ""));
}

TEST_F(Keyboard, TheSheetListsAllKeysAndRebindsThoseThatAreFree) {
    press(Qt::Key_Question);
    auto* sheet = qobject_cast<QDialog*>(QApplication::activeModalWidget());
    ASSERT_NE(sheet, nullptr);
    auto& list = find<QTreeWidget>("shortcuts");
    const auto keys_of = [&](const QString& title) {
        return list.findItems(title, Qt::MatchRecursive).at(0)->text(1);
    };
    EXPECT_EQ(keys_of("Step Over"), "F6");
    EXPECT_EQ(keys_of("Pan left"), "A");

    list.setCurrentItem(list.findItems("Pin a Watch", Qt::MatchRecursive).at(0));
    find<QPushButton>("change_shortcut").click();
    QTest::keyClick(&list, Qt::Key_F5);
    EXPECT_EQ(text_of("shortcut_status"), "F5 is taken by Step ▸ Continue. Press other keys, or Esc.");
    QTest::keyClick(&list, Qt::Key_W);
    EXPECT_TRUE(text_of("shortcut_status").ends_with("imeline ▸ Zoom in. Press other keys, or Esc."));
    QTest::keyClick(&list, Qt::Key_F3);
    EXPECT_EQ(keys_of("Pin a Watch"), "F3");
    EXPECT_EQ(with_commands_named("{watch}", window), "Tensor ▸ Pin a Watch (F3)");

    QSettings().setValue("keys/step", "F5");
    QSettings().setValue("keys/history", "no such key");
    QSettings().setValue("keys/step_into", "Shift+F11");
    QSettings().setValue("keys/step_out", "F11");
    const MainWindow next({});
    EXPECT_EQ(with_commands_named("{watch}, {step}, {history}, {step_out}", next),
              "Tensor ▸ Pin a Watch (F3), Step ▸ Step One Op (F10), Tensor ▸ History of the Element "
              "(Ctrl+H), Step ▸ Step Out (F11)");
    find<QPushButton>("reset_shortcuts").click();
    EXPECT_EQ(keys_of("Pin a Watch"), "Ctrl+P");
}

TEST_F(Keyboard, ReachesEveryPanelAndItsMenu) {
    open_without_values("data_dependent_loop");
    type_keys(Qt::CTRL | Qt::Key_4);
    type_keys(Qt::CTRL | Qt::Key_1);
    QStringList visited;
    for (int stop = 0; stop < 6; ++stop) {
        type_keys(Qt::CTRL | Qt::Key_F6);
        visited.append(focused());
    }
    EXPECT_EQ(visited, (QStringList{"timeline", "graph", "source", "operands", "inputs_choice", "op_tree"}));
    EXPECT_NE(window.focusWidget()->findChild<QWidget*>("focus_ring"), nullptr);
    type_keys(Qt::CTRL | Qt::Key_Period);
    EXPECT_EQ(menu_titles(), (QStringList{"Run to Here", "Toggle Breakpoint"}));
    type_keys(Qt::Key_B);
    EXPECT_EQ(session.breakpoints().entries().size(), 1);

    for (const Command& command : menu_commands(window)) {
        if (command.place == "View ▸ Go to Panel") {
            const QWidget* before = window.focusWidget();
            command.run();
            EXPECT_NE(window.focusWidget(), before) << command.title.toStdString();
            EXPECT_TRUE(is_on_screen(window.focusWidget())) << command.title.toStdString();
        }
    }
}

TEST_F(Keyboard, SelectsInTheGraphTheTimelineAndTheMemoryPlot) {
    open_without_values("data_dependent_loop");
    type_keys(Qt::CTRL | Qt::Key_2);
    const NodeId box = find<GraphView>("graph").selected_box();
    type_keys(Qt::Key_Comma);
    EXPECT_LT(find<GraphView>("graph").selected_box(), box);

    find<QAction>("go_to_memory").trigger();
    find<QWidget>("memory_plot").setFocus();
    session.select_op(3);
    type_keys(Qt::Key_Right);
    EXPECT_EQ(session.op(), 4);

    TimelineState& timeline = *window.timeline();
    type_keys(Qt::CTRL | Qt::Key_4);
    type_keys(Qt::SHIFT | Qt::Key_Up);
    ASSERT_TRUE(timeline.pick());
    const Pick lowest = *timeline.pick();
    type_keys(Qt::SHIFT | Qt::Key_Up);
    EXPECT_NE(timeline.pick()->slice.row, lowest.slice.row);
    type_keys(Qt::Key_M);
    type_keys(Qt::CTRL | Qt::Key_Period);
    const QStringList offered = menu_titles();
    EXPECT_TRUE(offered.contains("Rename Lane…") && offered.contains("Section") &&
                offered.last().startsWith("Marker at "));
    type_keys(Qt::Key_Escape);

    timeline.select(lowest);
    type_keys(Qt::SHIFT | Qt::Key_Left);
    type_keys(Qt::SHIFT | Qt::Key_Right);
    ASSERT_TRUE(timeline.range());
    EXPECT_GT(timeline.range()->duration_ns, time_of(timeline.arrangement(), lowest).duration_ns);
    type_keys(Qt::Key_Escape);
    EXPECT_FALSE(timeline.range());
}

}  // namespace

}  // namespace graphstep
