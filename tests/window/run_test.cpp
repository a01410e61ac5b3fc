#include <QApplication>
#include <QDir>
#include <QDropEvent>
#include <QLineEdit>
#include <QMimeData>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSettings>
#include <QTextBrowser>
#include <QTreeWidget>

#include "core/base/error.h"
#include "tests/window/driver.h"
#include "views/output/terminal_text.h"
#include "views/run/shell_words.h"
#include "views/start/recent.h"

namespace graphstep {
namespace {

class Runs : public WindowTest {
protected:
    using Fields = std::map<QString, QString>;

    Runs() { QSettings().remove("launch"); }

    /// Returns the dialog's complaint, if it has one, and then leaves it open.
    QString submit(const Fields& fields) {
        if (QApplication::activeModalWidget() == nullptr) {
            press(Qt::CTRL | Qt::SHIFT | Qt::Key_R);
        }
        QWidget* dialog = QApplication::activeModalWidget();
        dialog->activateWindow();
        wait_until([&] { return dialog->isActiveWindow(); });
        for (const auto& [name, text] : fields) {
            dialog->findChild<QLineEdit*>(name)->setText(text);
        }
        QTest::keyClick(dialog->findChild<QLineEdit*>("arguments"), Qt::Key_Return);
        return dialog->isVisible() ? dialog->findChild<QLabel*>("launch_problem")->text() : QString();
    }
    void launch(const std::string& source, Fields fields = {}) {
        write_file(folder.path() / "train.py", source);
        fields.merge(Fields{{"folder", path_of("")}, {"arguments", "train.py"}});
        ASSERT_EQ(submit(fields), "");
        ASSERT_TRUE(window.run().running());
    }
    QString output() { return find<QPlainTextEdit>("program_output").toPlainText(); }
    void wait_for_output(const QString& text) {
        wait_until([&] { return output().contains(text); });
    }
    void wait_for_end() {
        wait_until([&] { return !window.run().running(); });
    }
    void type(const QString& line) {
        press(Qt::ALT | Qt::Key_I);
        QTest::keyClicks(QApplication::focusWidget(), line);
        QTest::keyClick(QApplication::focusWidget(), Qt::Key_Return);
    }
    QTreeWidget& list() { return find<QTreeWidget>("run_captures"); }
    /// The name, the source and the verdict.
    QStringList rows() {
        QStringList texts;
        for (QTreeWidgetItemIterator row(&list(), QTreeWidgetItemIterator::NotHidden); *row != nullptr;
             ++row) {
            texts.append(
                QStringList{(*row)->text(0), (*row)->text(1), (*row)->text(5)}.join(' ').simplified());
        }
        return texts;
    }
    void open_capture(int index) {
        list().setCurrentItem(list().topLevelItem(index + 1));
        press(Qt::Key_Return);
    }
    /// Starts a program that ignores being asked to stop, as does its child. Returns the two processes.
    QStringList launch_stubborn_program() {
        launch(R"(import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if child := os.fork():
    print(os.getpid(), child, "ready")
else:
    os.setsid()
time.sleep(600)
)");
        wait_for_output("ready");
        return output().split(' ').first(2);
    }
    static bool any_alive(const QStringList& processes) {
        return std::ranges::any_of(processes,
                                   [](const QString& pid) { return QFile::exists("/proc/" + pid); });
    }
};

TEST_F(Runs, CapturesArriveAreAmendedAndAreMarkedAfterAFix) {
    const auto program = [](const std::string& refill) {
        return R"(import torch
x, graph = torch.ones(2, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = (x + 1) * 3
input("go? ")
)" + refill + "\ngraph.replay()\ninput('done? ')\n";
    };
    launch(program("x = torch.zeros(2, device='cuda')"));
    wait_until([&] { return !rows().isEmpty(); });
    EXPECT_EQ(rows(), QStringList{"graph-1.gstep the graph at train.py:3 Replayable"});
    EXPECT_TRUE(find<QLabel>("run_emulated").isVisible());

    wait_for_new_capture([&] { open_capture(0); });
    EXPECT_TRUE(find<QLabel>("capture_emulated").isVisible());
    EXPECT_EQ(cell(0, 0), "2");
    window.run().send_line("");
    wait_until([&] { return find<QLabel>("notice").isVisible(); });
    press(Qt::Key_F10);
    EXPECT_EQ(cell(0, 0), "6");
    wait_for_new_capture([&] { find<QPushButton>("notice_offer").click(); });
    EXPECT_EQ(text_of("verdict"), "Not replayable");

    const DocumentPtr shown = session.document();
    press(Qt::ALT | Qt::Key_Left);
    EXPECT_TRUE(list().isVisible());
    EXPECT_FALSE(find<QAction>("step").isEnabled());
    EXPECT_EQ(rows().value(1), "dead-input train.py:6");
    EXPECT_TRUE(find<QTextBrowser>("run_details").toPlainText().contains("x = torch.zeros(2"));
    open_capture(0);
    EXPECT_FALSE(list().isVisible());
    EXPECT_EQ(session.document(), shown);

    write_file(folder.path() / "train.py", "\n" + program("x.zero_()"));
    press(Qt::CTRL | Qt::Key_R);
    wait_until([&] { return rows().value(0).startsWith("graph-2.gstep"); });
    type("");
    type("");
    wait_for_end();
    EXPECT_EQ(text_of("run_state"), "The program exited with status 0. 1 capture in graphstep-run.");
    open_capture(0);
    wait_until([&] { return session.document() != nullptr; });
    EXPECT_TRUE(text_of("verdict_reason").ends_with("1 fixed, 0 remaining, 0 new."));

    // Without its run, it has no target to call.
    press(Qt::ALT | Qt::Key_Left);
    press(Qt::CTRL | Qt::Key_W);
    window.opener().open_file(path_of("graphstep-run/graph-2.gstep"));
    wait_until([&] { return session.document() != nullptr; });
    press(Qt::CTRL | Qt::Key_R);
    EXPECT_EQ(QApplication::activeModalWidget(), nullptr);
    EXPECT_TRUE(text_of("notice").starts_with("A running program made this capture"));
}

TEST_F(Runs, AMovedRunOpensAndItsCommandIsShownBeforeItRuns) {
    launch(R"(import torch
x = torch.ones(2, device="cuda")
for _ in range(2):
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        x.sin()
torch.nn.Tanh()(x)
)",
           {{"module", "Tan"}, {"output_folder", "out"}, {"arguments", "train.py 'a b'"}});
    wait_for_end();
    EXPECT_EQ(std::get<QString>(recent_entries().at(0)), path_of("out"));
    press(Qt::CTRL | Qt::Key_W);
    std::filesystem::rename(folder.path() / "out", folder.path() / "moved");
    std::filesystem::remove(folder.path() / "moved/graph-1.gstep");

    QMimeData dropped;
    dropped.setUrls({QUrl::fromLocalFile(path_of("moved/"))});
    QDragEnterEvent enter(QPointF(), Qt::CopyAction, &dropped, {}, {});
    QDropEvent drop({}, Qt::CopyAction, &dropped, {}, {});
    QApplication::sendEvent(&window, &enter);
    QApplication::sendEvent(&window, &drop);
    wait_until([&] { return list().isVisible(); });
    EXPECT_EQ(rows(), (QStringList{"The program", "no-such-module",
                                   "graph-1.gstep (missing) the graph at train.py:4 Replayable",
                                   "graph-2.gstep the graph at train.py:4 Replayable"}));
    EXPECT_TRUE(find<QTextBrowser>("run_details").toPlainText().contains("The nearest names are Tanh"));
    open_capture(0);
    wait_until([&] { return find<QLabel>("notice").isVisible(); });
    EXPECT_NE(text_of("notice").find("moved/graph-1.gstep"), std::string::npos);
    open_capture(1);
    wait_until([&] { return session.document() != nullptr; });

    press(Qt::CTRL | Qt::Key_R);
    EXPECT_FALSE(window.run().running());
    QWidget* dialog = QApplication::activeModalWidget();
    ASSERT_NE(dialog, nullptr);
    EXPECT_EQ(dialog->findChild<QLineEdit*>("arguments")->text(), "python train.py 'a b'");
    dialog->close();

    const std::filesystem::path report = folder.path() / "moved/report.json";
    write_file(report, read_file(report).substr(0, 300));
    window.opener().open_file(path_of("moved/report.json"));
    wait_until([&] { return find<QLabel>("notice").isVisible(); });
    EXPECT_NE(text_of("notice").find("is not a report of graphstep run"), std::string::npos);
}

TEST_F(Runs, ArgumentsVariablesPdbAndEndOfFileReachTheProgram) {
    launch(R"(import os, sys
print(sys.argv[1:], os.environ["GREETING"])
secret = 6
breakpoint()
print("rest:", repr(sys.stdin.read()))
)",
           {{"arguments", R"(train.py "<b>a b" '$HOME' -- '')"}, {"variables", "GREETING='x=1 y'"}});
    wait_for_output("(Pdb) ");
    EXPECT_TRUE(output().startsWith("['<b>a b', '$HOME', '--', ''] x=1 y\n")) << output().toStdString();
    type("p secret * 7");
    wait_for_output("(Pdb) p secret * 7\n42\n");
    type("c");
    auto& input = find<QLineEdit>("program_input");
    QTest::keyClick(&input, Qt::Key_Up);
    QTest::keyClick(&input, Qt::Key_Up);
    type("");
    QTest::keyClick(&input, Qt::Key_D, Qt::ControlModifier);
    wait_for_output(R"(rest: 'p secret * 7\n')");
    wait_for_end();
    EXPECT_EQ(rows(), (QStringList{"The program", "no-capture"}));
    EXPECT_FALSE(find<QLabel>("run_emulated").isVisible());
}

TEST_F(Runs, TheDialogRefusesWhatCannotStartAndRemembersWhatDid) {
    write_file(folder.path() / "train.py", "");
    EXPECT_TRUE(submit({{"folder", path_of("none")}}).startsWith("There is no folder"));
    EXPECT_EQ(submit({{"folder", path_of("")}, {"interpreter", "pythn"}}), "There is no program pythn.");
    EXPECT_TRUE(submit({{"interpreter", ""}}).startsWith("There is nothing to run"));
    EXPECT_EQ(submit({{"arguments", "trian.py"}}), "There is no " + path_of("trian.py."));
    EXPECT_TRUE(submit({{"arguments", "train.py > log"}}).startsWith("No shell is run"));
    EXPECT_EQ(submit({{"arguments", "train.py -v"}, {"variables", "A=1 B"}}), "Expected NAME=value, not B.");
    EXPECT_TRUE(submit({{"variables", ""}, {"output_folder", "train.py/out"}}).endsWith("is not a folder."));

    // Only the command knows that this is not its own.
    write_file(folder.path() / "report.json", "{}");
    EXPECT_EQ(submit({{"output_folder", "."}}), "");
    wait_for_output("is no report of graphstep's");
    wait_for_end();
    EXPECT_TRUE(text_of("run_state").starts_with("graphstep run exited with status 2"));
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_R);
    EXPECT_EQ(QApplication::activeModalWidget()->findChild<QLineEdit*>("arguments")->text(), "train.py -v");
}

TEST_F(Runs, NoProcessOutlivesAnotherRunAKillOrAClose) {
    const QStringList first = launch_stubborn_program();
    ASSERT_TRUE(any_alive(first));
    press(Qt::CTRL | Qt::Key_R);
    wait_until([&] { return output().contains("ready") && !output().startsWith(first.front()); });
    EXPECT_FALSE(any_alive(first));

    const QStringList second = output().split(' ').first(2);
    press(Qt::CTRL | Qt::Key_F2);
    EXPECT_EQ(find<QPushButton>("stop_button").text(), "Kill");
    find<QPushButton>("stop_button").click();
    wait_for_end();
    EXPECT_FALSE(any_alive(second));
    EXPECT_TRUE(text_of("run_state").starts_with("The program was interrupted"));

    const QStringList third = launch_stubborn_program();
    press(Qt::CTRL | Qt::Key_W);
    EXPECT_EQ(text_of("notice"), "The program is still running.");
    EXPECT_TRUE(any_alive(third));
    find<QPushButton>("notice_offer").click();
    EXPECT_FALSE(any_alive(third));
}

TEST_F(Runs, ClosingTheWindowStopsTheProgram) {
    launch("import os, time\nprint(os.getpid(), 'ready')\ntime.sleep(600)\n");
    wait_for_output("ready");
    const QString pid = output().section(' ', 0, 0);
    window.close();
    wait_for_end();
    EXPECT_FALSE(any_alive({pid}));
}

TEST_F(Runs, AFloodOfOutputKeepsOnlyItsEnd) {
    launch("print('x' * 3_000_000)\nprint(*range(50_000), sep='\\n')\nprint('last')\ninput()\n");
    wait_for_output("49999\nlast");
    EXPECT_EQ(output().count('\n') + 1, TerminalText::most_lines);
}

TEST(TerminalTexts, AreTheSameHoweverTheyAreCut) {
    const QString written =
        " 10%|#   |\r100%|####|\r\n\x1b[1;31mred\x1b(B\x1b[0m\a\nlong line\rok\x1b[K\n"
        "\x1b]0;title\aab\bc\x1b]8;;link\x1b\\!\n\x1b]never closed\ngone\x1b[2K\x1b[1G> ";
    for (qsizetype cut = 0; cut < written.size(); ++cut) {
        TerminalText text;
        text.write(written.first(cut));
        text.write(written.mid(cut));
        EXPECT_EQ(text.take_lines(), (QStringList{"100%|####|", "red", "ok", "ac!", ""}));
        EXPECT_EQ(text.open_line(), "> ");
    }
    TerminalText text;
    text.write(QString(TerminalText::longest_line + 3, 'x'));
    EXPECT_EQ(text.open_line(), "xxx");
}

TEST(ShellWords, SplitAsInAShellAndJoinBack) {
    const QStringList words{"a b", "it's", R"(c\d"e)", "", "--x=1 2", "|", "~", QDir::homePath() + "/f"};
    EXPECT_EQ(split_shell_words(R"( a\ b  "it's" "c\d\"e" '' --x='1 2' \| '~' ~/f)"), words);
    EXPECT_EQ(split_shell_words(join_shell_words(words)), words);
    EXPECT_THROW(split_shell_words("a 'b"), InputError);
}

}  // namespace
}  // namespace graphstep
