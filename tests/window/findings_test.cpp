#include <QApplication>
#include <QClipboard>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QTextBlock>
#include <QTextBrowser>
#include <QTreeWidget>

#include "tests/window/driver.h"

namespace graphstep {
namespace {

class Findings : public WindowTest {
protected:
    QString marked_line() { return find<QPlainTextEdit>("source").textCursor().block().text().simplified(); }
    QStringList problems() {
        const auto& list = find<QTreeWidget>("problems");
        QStringList rows;
        for (int row = 0; row < list.topLevelItemCount(); ++row) {
            rows.append((list.topLevelItem(row)->text(0) + " " + list.topLevelItem(row)->text(2)).trimmed());
        }
        return rows;
    }
};

TEST_F(Findings, WalkCopyEditAndCaptureAgain) {
    const std::string tail =
        "\n    return y\ndef make():\n    torch.manual_seed(0)\n    return forward, (torch.randn(4),)\n";
    write_model("\ndef forward(x):\n    print('<i>', x)\n    y = x[x > 0]" + tail);
    capture();
    EXPECT_EQ(text_of("verdict"), "Not replayable");
    EXPECT_EQ(marked_line(), "4 print('<i>', x)");
    EXPECT_TRUE(find<QTextBrowser>("problem_details").toPlainText().contains("print('<i>', x)"));
    press(Qt::Key_F8);
    EXPECT_EQ(marked_line(), "5 y = x[x > 0]");
    EXPECT_EQ(text_of("inspector_title"), "Op 1: index");

    press(Qt::CTRL | Qt::SHIFT | Qt::Key_C);
    EXPECT_TRUE(
        QApplication::clipboard()->text().contains("### error: dynamic-shape (observed) at model.py:5") ||
        QApplication::clipboard()->text().contains("### error: dynamic-shape (predicted) at model.py:5"));

    settings::set_editor("ln -s {file} " + path_of("opened-{line}"));
    auto& list = find<QTreeWidget>("problems");
    const QPoint second = list.visualItemRect(list.topLevelItem(1)).center();
    QTest::mouseClick(list.viewport(), Qt::LeftButton, {}, second);
    QTest::mouseDClick(list.viewport(), Qt::LeftButton, {}, second);
    wait_until([&] { return std::filesystem::exists(folder.path() / "opened-5"); });

    write_model("\ndef forward(x):\n    y = x[x > 0]\n    y = y.sum() + torch.ones(4).to(x)" + tail);
    wait_for_new_capture([&] { press(Qt::CTRL | Qt::Key_R); });
    EXPECT_EQ(problems(), (QStringList{"dynamic-shape remaining", "host-tensor new", "host-sync fixed"}));
}

TEST_F(Findings, F7WalksTheDifferences) {
    write_model(R"(
def forward(n):
    for _ in range(int(n)):
        n = n.sin() + 1
    return n
def inputs(run):
    return (torch.tensor(7.0 if run == 4 else 5.0),)
def make():
    return forward, inputs(0)
)");
    capture("model.py:make", "model.py:inputs");
    wait_until([&] { return session.comparison() != nullptr; });
    EXPECT_EQ(session.comparison()->other_name(), "retrace 2");
    auto& diff = find<QTreeView>("diff");
    press(Qt::Key_F7);
    EXPECT_TRUE(diff.isVisible());
    EXPECT_EQ(diff.currentIndex().data(), "Change of value: Python read 5, then 7");
    press(Qt::Key_F7);
    EXPECT_EQ(diff.currentIndex().data(), "Change of structure: a loop of 2 ops ran 5 times, then 7");
    EXPECT_EQ(marked_line(), "5 n = n.sin() + 1");
    EXPECT_NE(session.comparison()->change_in({session.op(), session.op() + 1}), nullptr)
        << "the graph marks what this returns";
}

TEST_F(Findings, ChangingTheToleranceJudgesAgain) {
    write_model(R"(
def make(change=1.0):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 5))
    net[2].weight.data[3] *= change
    return net.eval(), (torch.randn(4, 8),)
def changed():
    return make(1.01)
)");
    capture("model.py:changed");
    press(QKeySequence::Save);
    choose_file("changed.gstep");
    capture();
    find<QAction>("compare").trigger();
    choose_file("changed.gstep");
    wait_until([&] { return text_of("value_verdict").starts_with("A real difference"); });
    EXPECT_TRUE(text_of("value_reason").starts_with("2.weight starts out different in 8 elements"));
    const auto outcome = [&] { return find<QTreeWidget>("output_errors").topLevelItem(0)->text(1); };
    find<QLineEdit>("mismatch_tolerance").setText("1e-5");
    EXPECT_EQ(outcome(), "4 of 20 elements fail");
    find<QLineEdit>("mismatch_tolerance").setText("0.1");
    EXPECT_EQ(outcome(), "all elements pass");
}

TEST_F(Findings, TheOpsBeforeASegfaultCanBeStepped) {
    write_model(
        "\nimport ctypes\ndef forward(x):\n    y = (x + 1) * 3\n    ctypes.string_at(8)\ndef make():\n    "
        "return forward, (torch.ones(2),)\n");
    capture();
    EXPECT_EQ(text_of("verdict"), "Failed");
    EXPECT_EQ(marked_line(), "6 ctypes.string_at(8)");
    EXPECT_EQ(cell(0, 0), "6");
    press(Qt::SHIFT | Qt::Key_F10);
    EXPECT_EQ(cell(0, 0), "2");
}

}  // namespace
}  // namespace graphstep
