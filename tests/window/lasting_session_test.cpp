// What the user has set up follows its ops through an edit, and through a restart.
#include <QAbstractButton>
#include <QApplication>
#include <QComboBox>
#include <QListWidget>
#include <QMessageBox>
#include <QTreeWidget>

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "tests/window/driver.h"
#include "views/start/recent.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

class LastingSession : public WindowTest {
protected:
    void write_body(const std::string& lines) const {
        write_model("\ndef f(x):\n" + lines + "    return x\ndef make(): return f, (torch.arange(4.0),)\n");
    }
    void capture_again() {
        wait_for_new_capture([&] { press(Qt::CTRL | Qt::Key_R); });
    }
    std::string code_at(const Session& in, NodeId node) const {
        const Document& document = *in.document();
        const Frame* line =
            RunRef{&document.capture, document.capture.main_run}.place(document.outline[node].first_op);
        return std::string(trimmed(source_line(document.capture, line->file, line->line)));
    }
    /// The line that each stops at first, or "lost".
    std::vector<std::string> breakpoint_lines(Session& in) const {
        std::vector<std::string> lines;
        for (const BreakpointList::Entry& entry : in.breakpoints().entries()) {
            lines.push_back(entry.lost ? "lost" : code_at(in, entry.breakpoint.nodes.front()));
        }
        return lines;
    }
    void what_if(const std::string& value) {
        const Edit edit{session.inspection().op_query(), value, session.op()};
        session.playback().change([&](Scenario& scenario) { scenario.edits.push_back(edit); }, &window);
        wait_until([&] { return !session.playback().scenario().edits.empty(); });
    }
};

using Lines = std::vector<std::string>;

TEST_F(LastingSession, EverythingFollowsItsOpOrSaysThatItIsGone) {
    write_body("    x = x + 1\n    x = x.exp()\n    x = x * 2\n    x = x.neg()\n    x = x - 3\n");
    capture();
    for (const char* text : {"op 2 if abs > 1", "model.py:8", "op 1", "model.py:7"}) {
        ASSERT_EQ(session.breakpoints().set(text), "");
    }
    session.select_op(1);
    press(Qt::CTRL | Qt::Key_P);
    session.select_op(2);
    press(Qt::CTRL | Qt::Key_P);
    what_if("7");
    session.select_op(4);

    // Two lines come in above, one goes, and one is edited.
    write_body(
        "    x = x * 5\n    x = x.sin()\n    x = x + 1\n    x = x * 2\n    x = x.abs()\n    x = x - 3\n");
    wait_until([&] { return text_of("source_changed").starts_with("model.py has changed"); });
    capture_again();
    EXPECT_EQ(text_of("source_changed"), "");
    EXPECT_EQ(breakpoint_lines(session), (Lines{"x = x * 2", "x = x - 3", "lost", "x = x.abs()"}));
    EXPECT_EQ(session.breakpoints().entries()[0].breakpoint.text, "op 3 if abs > 1");
    EXPECT_EQ(session.breakpoints().enabled().size(), 3);
    EXPECT_TRUE(session.watches().entries()[0].is_lost());
    EXPECT_EQ(code_at(session, session.watches().entries()[1].node), "x = x * 2");
    EXPECT_EQ(code_at(session, session.node()), "x = x - 3");
    EXPECT_NE(text_of("notice").find("the breakpoint “op 1”"), std::string::npos);
    wait_until([&] { return !session.playback().scenario().edits.empty(); });
    EXPECT_EQ(cell(0, 0), "4");

    // Switching it off and on must not put it on the op that has its number now.
    QTreeWidgetItem* lost = find<QTreeWidget>("breakpoints").topLevelItem(2);
    lost->setCheckState(0, Qt::Unchecked);
    lost->setCheckState(0, Qt::Checked);
    EXPECT_EQ(lost->text(1), "no longer fits");

    // A capture that fails loses nothing, and neither does a new window.
    write_body("    x = x.no_such_method()\n");
    capture_again();
    window.opener().close_files();
    write_body("    x = x + 1\n    x = x.exp()\n    x = x * 2\n    x = x.abs()\n    x = x - 3\n");
    MainWindow restarted({default_python()});
    restarted.show();
    restarted.captures().capture(last_capture_options(), true);
    Session& later = restarted.session();
    wait_until([&] { return !later.playback().scenario().edits.empty(); });
    EXPECT_EQ(breakpoint_lines(later), (Lines{"x = x * 2", "x = x - 3", "x = x.exp()", "x = x.abs()"}));
    EXPECT_EQ(later.playback().scenario().edits.front().op, 2);
    EXPECT_EQ(code_at(later, later.node()), "x = x - 3");
}

TEST_F(LastingSession, ACopyOfALineIsNotTakenForIt) {
    write_body(
        "    x = x.relu()\n    x = x + 1\n    x = x.relu()\n    x = x * 2\n    for _ in range(3):\n        x "
        "= x.cos()\n");
    capture();
    for (const char* text : {"op 0", "op 2", "op 5"}) {
        ASSERT_EQ(session.breakpoints().set(text), "");
    }
    write_body(
        "    x = x + 1\n    x = x.relu()\n    x = x * 2\n    for _ in range(5):\n        x = x.cos()\n");
    capture_again();
    const auto& entries = session.breakpoints().entries();
    EXPECT_TRUE(entries[0].lost);
    EXPECT_EQ(entries[1].breakpoint.text, "op 1");
    EXPECT_EQ(entries[2].breakpoint.text, "op 4");
}

TEST_F(LastingSession, ThePreviousCaptureShowsWhetherAFixKeptTheNumbers) {
    write_body("    x = torch.add(x, x, alpha=2)\n");
    capture();
    EXPECT_FALSE(find<QAction>("compare_previous").isEnabled());
    write_body("    # Only a comment.\n    x = torch.add(x, x, alpha=2)\n");
    capture_again();
    find<QAction>("compare_previous").trigger();
    wait_until(
        [&] { return text_of("value_verdict").starts_with("Identical: this capture against the previous"); });

    write_body("    x = torch.add(x, x, alpha=3)\n");
    capture_again();
    find<QAction>("compare_previous").trigger();
    wait_until([&] { return text_of("value_verdict").starts_with("A real difference"); });
    EXPECT_EQ(find<QComboBox>("reference_choice").currentText(), "the previous capture");
    EXPECT_NE(text_of("value_reason").find("alpha=3, then 2"), std::string::npos) << text_of("value_reason");
    const QAbstractItemModel& diff = *find<QTreeView>("diff").model();
    EXPECT_EQ(diff.index(1, 0).data(), "0  add(…, alpha=3)");

    // One tolerance judges the outputs, the tensor and First Mismatch. The values differ by a quarter.
    const auto& outputs = find<QTreeWidget>("output_errors");
    EXPECT_NE(outputs.topLevelItem(0)->text(1), "all elements pass");
    session.set_tolerance(0.4);
    EXPECT_EQ(outputs.topLevelItem(0)->text(1), "all elements pass");
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_M);
    wait_until([&] {
        return text_of("stop_report").starts_with("No op differs") &&
               text_of("compare_verdict").ends_with("within the tolerance.");
    });
}

TEST_F(LastingSession, AnUnsavedCaptureIsNotDroppedWithoutAsking) {
    write_body("    x = x + 1\n");
    capture();
    discarding.stop();
    const auto answer = [&](const std::function<void()>& leave, QMessageBox::StandardButton button) {
        leave();
        wait_until([] { return unsaved_question() != nullptr; });
        unsaved_question()->button(button)->click();
        QCoreApplication::processEvents();
    };
    const DocumentPtr made = session.document();
    answer([&] { press(Qt::CTRL | Qt::Key_W); }, QMessageBox::Cancel);
    answer([&] { window.close(); }, QMessageBox::Cancel);
    answer([&] { window.opener().open_file(sample_capture("branchy_cnn")); }, QMessageBox::Cancel);
    EXPECT_TRUE(session.document() == made && window.isVisible());

    answer([&] { press(Qt::CTRL | Qt::Key_W); }, QMessageBox::Save);
    choose_file("kept.gstep");
    wait_until([&] { return !session.document(); });
    auto& recent = find<QListWidget>("recent_files");
    EXPECT_EQ(recent.item(0)->text(), "kept.gstep");
    EXPECT_EQ(recent.item(1)->text(), "Capture model.py:make");
    wait_for_new_capture([&] { Q_EMIT recent.itemClicked(recent.item(1)); });
    answer([&] { window.close(); }, QMessageBox::Discard);
    wait_until([&] { return !window.isVisible(); });
}

TEST_F(LastingSession, BackAndForwardSkipSingleSteps) {
    open_without_values("branchy_cnn");
    for (const OpId op : {10, 11, 12, 13, 3}) {
        session.select_op(op);
    }
    for (const OpId op : {13, 10}) {
        press(Qt::CTRL | Qt::Key_BracketLeft);
        EXPECT_EQ(session.op(), op);
    }
    press(Qt::CTRL | Qt::Key_BracketRight);
    EXPECT_EQ(session.op(), 13);
    session.select_op(7);
    EXPECT_FALSE(find<QAction>("go_forward").isEnabled());
}

}  // namespace
}  // namespace graphstep
