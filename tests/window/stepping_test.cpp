#include <QAbstractItemModelTester>
#include <QApplication>
#include <QDialog>
#include <QLineEdit>
#include <QListWidget>
#include <QMimeData>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTextBlock>
#include <QTreeView>

#include <csignal>

#include "core/log/capture_file.h"
#include "tests/window/driver.h"
#include "views/graph/graph_view.h"
#include "views/start/recent.h"
#include "views/theme/widgets.h"
#include "views/timeline/timeline_view.h"

namespace graphstep {
namespace {

const char* const small_model = R"(
import os
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 6), nn.ReLU(inplace=True))
        self.head = nn.Linear(6, 2)
    def forward(self, x):
        hidden = self.body(x)
        return self.head(hidden)
def make():
    print("pid", os.getpid())
    torch.manual_seed(0)
    return Net().eval(), (torch.randn(3, 4),)
)";

class Stepping : public WindowTest {
protected:
    pid_t engine_pid() {
        const auto printed = [&] { return find<QPlainTextEdit>("output").toPlainText(); };
        wait_until([&] { return printed().contains('\n'); });
        return printed().section(' ', 1).section('\n', 0, 0).toInt();
    }
    std::string selected_title() const { return session.document()->outline[session.node()].title; }
};

TEST_F(Stepping, CaptureSelectStepReadAndExport) {
    write_model(small_model);
    const QStringList expected =
        ask_pytorch(
            "net, (x,) = make(); y = net.body[0](x); row, column = divmod(int(y.argmin()), 6)\n"
            "print(row, column, y.min().item(), y.double().mean().item(), net(x)[2, 1].item())")
            .mid(2);
    const int row = expected[0].toInt();
    const int column = expected[1].toInt();
    capture();
    EXPECT_EQ(text_of("verdict"), "Replayable");
    auto& tree = find<QTreeView>("op_tree");
    const QAbstractItemModelTester checks_the_model(tree.model(),
                                                    QAbstractItemModelTester::FailureReportingMode::Fatal);

    QTest::keyClicks(&find<QLineEdit>("op_search"), "body.0\r");
    EXPECT_EQ(cell(row, column).toFloat(), expected[2].toFloat());
    EXPECT_EQ(text_of("figure_mean"), QString::number(expected[3].toDouble(), 'g', 4).toStdString());
    EXPECT_TRUE(find<QPlainTextEdit>("source").textCursor().block().text().contains("hidden = self.body(x)"));

    press(Qt::Key_F10);
    EXPECT_EQ(tree.currentIndex().siblingAtColumn(0).data(), "relu_");
    EXPECT_EQ(cell(row, column), "0");
    press(Qt::SHIFT | Qt::Key_F10);
    EXPECT_EQ(cell(row, column).toFloat(), expected[2].toFloat())
        << "stepping back undoes the in-place write";

    QTest::mouseClick(tree.viewport(), Qt::LeftButton, {},
                      tree.visualRect(tree.model()->index(1, 0)).center());
    QTest::keyClicks(&find<QLineEdit>("slice"), "-1, ::-1");
    EXPECT_EQ(cell(0, 0).toFloat(), expected[4].toFloat());

    press(Qt::CTRL | Qt::SHIFT | Qt::Key_E);
    find<QPushButton>("export_save").click();
    choose_file("timeline.svg");
    EXPECT_NE(read_file(folder.path() / "timeline.svg").find(">Replay<"), std::string::npos);
}

TEST_F(Stepping, TheGraphAndTheTimelineSelectAndFollow) {
    write_model(small_model);
    capture();
    auto& graph = find<GraphView>();
    const Outline& outline = session.document()->outline;
    const NodeId head = outline[Outline::root].children.back();
    const NodeId last_op = outline[head].children.back();
    wait_until([&] { return graph.box_on_screen(head).has_value(); });
    EXPECT_FALSE(graph.box_on_screen(last_op));
    QTest::mouseClick(&graph, Qt::LeftButton, {}, graph.box_on_screen(head)->center().toPoint());
    EXPECT_EQ(text_of("inspector_title"), "head");
    QTest::mouseDClick(&graph, Qt::LeftButton, {}, graph.box_on_screen(head)->center().toPoint());
    wait_until([&] { return graph.box_on_screen(last_op).has_value(); });
    EXPECT_TRUE(graph.box_on_screen(head)->contains(*graph.box_on_screen(last_op)));

    TimelineView& timeline = shown_timeline();
    const Pick body = pick_named("body");
    QTest::mouseClick(timeline.viewport(), Qt::LeftButton, {},
                      timeline.canvas().rect_of(body)->center().toPoint());
    EXPECT_EQ(selected_title(), "body");
    EXPECT_EQ(graph.marked_node(), session.node());
}

TEST_F(Stepping, ASavedCaptureOpensByDropAndFromTheRecentFiles) {
    write_model(small_model);
    capture();
    const QString value = cell(1, 1);
    press(QKeySequence::Save);
    choose_file("saved é.gstep");
    wait_until([&] { return title_of(recent_entries().at(0)) == "saved é.gstep"; });
    std::filesystem::remove(folder.path() / "model.py");

    press(Qt::CTRL | Qt::Key_W);
    auto& recent = find<QListWidget>("recent_files");
    wait_for_new_capture([&] {
        QTest::mouseClick(recent.viewport(), Qt::LeftButton, {},
                          recent.visualItemRect(recent.item(0)).center());
    });
    EXPECT_EQ(cell(1, 1), value);

    copy_capture(folder.path() / "saved é.gstep", folder.path() / "light.gstep", false);
    QMimeData dragged;
    dragged.setUrls({QUrl::fromLocalFile(path_of("light.gstep"))});
    QDragEnterEvent enter(QPointF(99, 99), Qt::CopyAction, &dragged, Qt::LeftButton, {});
    QDropEvent drop(QPointF(99, 99), Qt::CopyAction, &dragged, Qt::LeftButton, {});
    wait_for_new_capture([&] {
        QApplication::sendEvent(&window, &enter);
        QApplication::sendEvent(&window, &drop);
    });
    wait_until([&] {
        return text_of("inspector_message")
            .starts_with("There are no values: this capture holds no tensors.");
    });

    write_file(folder.path() / "junk", "<b>junk</b>");
    window.opener().open_file(path_of("junk"));
    wait_until([&] { return text_of("notice").ends_with("it begins with \"<b>junk</b>\" at line 1"); });
    EXPECT_EQ(session.document()->file.filename(), "light.gstep");
}

TEST_F(Stepping, TheWindowOutlivesAFrozenOrKilledEngine) {
    write_model(small_model);
    capture();
    const QString value = cell(0, 0);
    ::kill(engine_pid(), SIGSTOP);
    press(Qt::Key_F10);
    press(Qt::SHIFT | Qt::Key_F10);
    EXPECT_EQ(selected_title(), "relu_");
    EXPECT_EQ(text_of("figure_mean"), "…");

    ::kill(engine_pid(), SIGKILL);
    wait_until([&] { return find<QPushButton>("notice_offer").isVisible(); });
    EXPECT_NE(text_of("notice").find("signal 9"), std::string::npos);
    QTest::mouseClick(&find<QPushButton>("notice_offer"), Qt::LeftButton);
    EXPECT_EQ(cell(0, 0), value);
}

TEST_F(Stepping, TheDialogShowsARefusalAndCancelEndsTheEngine) {
    write_model("\nimport os, time\ndef make():\n    print('pid', os.getpid())\n    time.sleep(1000)\n");
    start_capture("model.py:absent");
    wait_until([&] { return text_of("capture_status").find("has no function absent") != std::string::npos; });
    find<QLineEdit>("target").setText("model.py:make");
    QTest::keyClick(&find<QLineEdit>("target"), Qt::Key_Return);
    const pid_t engine = engine_pid();
    wait_until([&] { return text_of("capture_status") == "Building the model…"; });
    QTest::keyClick(QApplication::activeModalWidget(), Qt::Key_Escape);
    wait_until([&] { return ::kill(engine, 0) != 0; });
    EXPECT_EQ(session.document(), nullptr);
}

TEST_F(Stepping, ASampleIsOneClickAway) {
    auto& samples = find<QListWidget>("samples");
    ASSERT_EQ(samples.count(), 4);
    wait_for_new_capture([&] {
        QTest::mouseClick(samples.viewport(), Qt::LeftButton, {},
                          samples.visualItemRect(samples.item(2)).center());
    });
    EXPECT_EQ(selected_title(), "forward");
    for (OpId op = session.op() + 1; op < session.document()->op_count(); ++op) {
        press(Qt::Key_F10);
        ASSERT_EQ(session.op(), op);
        wait_until(
            [&] { return text_of("figure_mean") != "…" || find<QLabel>("inspector_message").isVisible(); });
        ASSERT_TRUE(session.inspection().values() || session.inspection().operand()->is_scratch) << op;
    }
}

}  // namespace
}  // namespace graphstep
