// From a program's view to the element that spoils one of its replays.

#include <QApplication>
#include <QComboBox>
#include <QHelpEvent>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTextBlock>
#include <QToolTip>
#include <QTreeWidget>

#include "tests/window/driver.h"
#include "views/problems/diagram_view.h"
#include "views/program/output_plot.h"
#include "views/program/program_timeline.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

const char* const serving_program = R"(import sys, torch
total = torch.zeros(3, device="cuda")
def step(x):
    scaled = x * 2
    root = scaled.abs().sqrt() + scaled.log()
    total.add_(scaled.sum(0))
    return root + total
graphs = []
for rows in (2, 4):
    x, graph = torch.ones(rows, 3, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = step(x)
    graphs.append((graph, x, y))
for replay in range(1, 9):
    if replay == 3 and "wait" in sys.argv:
        print("waiting"); input()
    for graph, x, y in graphs:
        x.fill_(replay)
        if replay == 6 and len(x) == 4:
            x[3, 1] = -1
        graph.replay()
)";

class ProgramReplays : public WindowTest {
protected:
    void start(const std::string& source, const QString& arguments = {}, const QString& keep = {}) {
        write_file(folder.path() / "train.py", source);
        window.run().start({.interpreter = qt_path(session.engine().settings.python),
                            .folder = path_of(""),
                            .arguments = "train.py " + arguments,
                            .keep_replays = keep});
    }
    void run_to_end(const std::string& source, const QString& keep = {}) {
        start(source, {}, keep);
        wait_until([&] { return !window.run().running() && !graphs().topLevelItem(1)->text(2).isEmpty(); });
    }
    QTreeWidget& graphs() { return find<QTreeWidget>("run_captures"); }
    void click_plot(std::int64_t replay, Qt::KeyboardModifiers keys = {}) {
        auto& plot = find<OutputPlot>("output_plot");
        QTest::mouseClick(&plot, Qt::LeftButton, keys, plot.point_of(replay));
    }
    void wait_for_replay(std::int64_t number) {
        wait_until([&] {
            return session.document() && session.engine().state() == ReplayEngine::State::ready &&
                   session.playback().scenario().inputs.kept_replays == std::vector{number};
        });
    }
    std::string report_with(const std::string& part) {
        wait_until([&] { return text_of("stop_report").find(part) != std::string::npos; });
        return text_of("stop_report");
    }
    QString evaluate(const QString& expression) {
        press(Qt::CTRL | Qt::Key_E);
        auto& output = find<QPlainTextEdit>("console_output");
        QTest::keyClicks(QApplication::focusWidget(), expression);
        QTest::keyClick(QApplication::focusWidget(), Qt::Key_Return);
        wait_until([&] { return output.toPlainText().contains("> " + expression + "\n"); });
        return output.toPlainText().trimmed().section('\n', -1);
    }
    int source_line() { return user_frame(session.stack())->line; }
};

TEST_F(ProgramReplays, TheReplayWithANanOpensAndIsFollowedInTheTermsOfItsSource) {
    run_to_end(serving_program);
    const QTreeWidgetItem& row = *graphs().currentItem();
    EXPECT_EQ((QStringList{row.text(0), row.text(3), row.text(4)}).join('|'), "graph-2.gstep|2|8");
    EXPECT_TRUE(row.text(2).startsWith("[4×3]"));
    click_plot(6);
    wait_for_replay(6);
    EXPECT_NE(text_of("verdict_reason").find("replay 6 leaves a NaN"), std::string::npos);
    EXPECT_EQ(source_line(), 5);

    EXPECT_EQ(evaluate("scaled[3].tolist()"), "[12.0, -2.0, 12.0]");
    auto& source = find<QPlainTextEdit>("source");
    const QPoint word = source.cursorRect(source.document()->find("scaled")).center() - QPoint(8, 0);
    QHelpEvent hover(QEvent::ToolTip, word, source.viewport()->mapToGlobal(word));
    QApplication::sendEvent(source.viewport(), &hover);
    wait_until([] {
        return QToolTip::text().contains("scaled: float32[4×3]") &&
               QToolTip::text().contains("min -2, max 12");
    });
    QToolTip::hideText();

    evaluate("root.isnan().sum()");
    find<QPushButton>("console_watch").click();
    const QTreeWidgetItem& watch = *find<QTreeWidget>("watches").topLevelItem(0);
    wait_until([&] { return watch.text(1) == "no value here"; });
    press(Qt::Key_F4);
    wait_until([&] { return watch.text(1) == "1"; });
    EXPECT_EQ(find<QTreeWidget>("operands").topLevelItem(0)->text(2), "root");
    press(Qt::SHIFT | Qt::Key_F4);
    EXPECT_EQ(source_line(), 4);

    press(Qt::Key_F5);
    cell(0, 0);
    press(Qt::CTRL | Qt::Key_J);
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_H);
    wait_until([&] { return text_of("provenance_origin").starts_with("The NaN is made by op 3 (log)"); });
    auto& steps = find<QTreeWidget>("provenance");
    ASSERT_EQ(steps.topLevelItemCount(), 3);
    steps.setCurrentItem(steps.topLevelItem(2)->child(0));
    EXPECT_EQ(session.op(), 3);
    QTest::keyClick(&steps, Qt::Key_Return);
    wait_until(
        [&] { return text_of("provenance_origin").starts_with("x[3, 1] is -1 when replay 6 begins"); });
    EXPECT_TRUE(text_of("provenance_origin").ends_with("train.py:20."));
}

TEST_F(ProgramReplays, ASearchSaysWhatItSearchedAndOffersTheRealReplays) {
    run_to_end(serving_program, "2");
    press(Qt::Key_Return);
    wait_for_replay(6);
    auto& inputs = find<QComboBox>("inputs_choice");
    QTest::keyClick(&inputs, Qt::Key_Home);
    wait_until([&] { return session.playback().scenario().inputs.kept_replays.empty(); });
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_N);
    EXPECT_EQ(report_with("No op"),
              "No op gives a NaN on the capture's inputs. The program's replays had other inputs.");
    ASSERT_EQ(find<QPushButton>("stop_offer").text(), "Search the 3 Kept Replays");
    find<QPushButton>("stop_offer").click();
    EXPECT_TRUE(report_with("The first NaN comes from op 3 (log)").ends_with("This is in replay 6."));
    EXPECT_EQ(text_of("replay_name"), "the program's replay 6");
}

TEST_F(ProgramReplays, TwoAreComparedAndAnotherGraphOpensInTheSameEngine) {
    run_to_end(serving_program);
    click_plot(8, Qt::ShiftModifier);
    click_plot(6, Qt::ShiftModifier);
    const std::string report = report_with("The first mismatch is at op 0 (mul)");
    EXPECT_NE(report.find("(x), which no op of this replay wrote"), std::string::npos) << report;

    // A module's attribute lasts as long as the engine.
    evaluate("setattr(math, 'mark', 7)");
    press(Qt::ALT | Qt::Key_Left);
    graphs().setCurrentItem(graphs().topLevelItem(1));
    auto& timeline = find<ProgramTimeline>("program_timeline");
    QTest::mouseClick(&timeline, Qt::LeftButton, {}, timeline.point_of(4));
    EXPECT_EQ(find<QPushButton>("notice_offer").text(), "Run Again and Keep It…");
    QTest::mouseClick(&timeline, Qt::LeftButton, {}, timeline.point_of(8));
    wait_for_replay(8);
    EXPECT_EQ(session.document()->file.filename(), "graph-1.gstep");
    EXPECT_EQ(evaluate("math.mark, x.max().item()"), "(7, 8.0)");
}

TEST_F(ProgramReplays, TheViewFillsInAndKeepsTheNextReplayWhileTheProgramRuns) {
    start(serving_program, "wait");
    wait_until([&] { return graphs().topLevelItemCount() == 3 && graphs().topLevelItem(2)->text(4) == "2"; });
    wait_until([&] { return find<QPlainTextEdit>("program_output").toPlainText().contains("waiting"); });
    find<QPushButton>("keep_button").click();
    window.run().send_line("");
    wait_until([&] { return !window.run().running(); });
    const std::vector<KeptReplay>& kept = window.run().report().captures.front().kept_replays;
    ASSERT_EQ(kept.size(), 2);
    EXPECT_EQ(std::pair(kept.front().number, kept.front().reason),
              std::pair(std::int64_t{3}, KeptReplay::Reason::requested));
    EXPECT_FALSE(find<QPushButton>("keep_button").isVisible());
}

TEST_F(ProgramReplays, ARaceIsDrawnInTheProgramViewAndBesideItsCapture) {
    run_to_end(R"(import torch
x, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = x * 2
graph.replay()
with torch.cuda.stream(torch.cuda.Stream()):
    y.sum()
)");
    const QString drawn = find<DiagramView>("finding_diagram").description();
    EXPECT_TRUE(is_on_screen(&find<DiagramView>("finding_diagram")));
    EXPECT_EQ(
        drawn,
        "mul in a replay writes on the default stream at train.py:5\nsum reads on stream 2 at train.py:7\n"
        "Nothing makes the last wait for the first.");
    press(Qt::Key_Return);
    wait_for_replay(1);
    EXPECT_TRUE(is_on_screen(&find<DiagramView>("finding_diagram")));
    EXPECT_EQ(find<DiagramView>("finding_diagram").description(), drawn);
}

}  // namespace
}  // namespace graphstep
