#include <QApplication>
#include <QDir>
#include <QDirIterator>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSettings>
#include <QTreeWidget>

#include "core/arrays/npy.h"
#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/protocol/request_files.h"
#include "tests/window/driver.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

/// With the sshd of tests/python/loopback_host.py, which sees none of the window's files.
class OnHost : public WindowTest {
protected:
    void SetUp() override {
        QSettings().remove("launch");
        QSettings().remove("hosts");
        qputenv("PATH",
                (path_of("bin") + ':' + qt_path(window_program().parent_path())).toUtf8() + ':' + path_);
        const auto script = std::filesystem::path(__FILE__).parent_path() / "../python/loopback_host.py";
        host_.setProcessChannelMode(QProcess::ForwardedErrorChannel);
        host_.start(qt_path(default_python()), {"-B", qt_path(script), qt_path(folder.path())});
        ASSERT_TRUE(host_.waitForReadyRead(120'000));
        const Json details = parse_json(host_.readLine().toStdString());
        if (details.contains("unavailable")) {
            GTEST_SKIP() << details.at("unavailable");
        }
        python = qt(details.at("python").get<std::string>());
        qputenv("TMPDIR", path_of("client").toUtf8());
    }
    void TearDown() override {
        session.open(nullptr);
        host_.closeWriteChannel();
        host_.waitForFinished();
        qputenv("PATH", path_);
        qputenv("TMPDIR", temporary_);
        QSettings().remove("launch");
    }

    void cut_link() { host_.write("\n"); }
    std::size_t logins() const { return read_file(folder.path() / "logins").size(); }
    int copies_on_host() const {
        int count = 0;
        for (QDirIterator file(path_of("disk/.cache"), {"*.gstep"}, QDir::Files,
                               QDirIterator::Subdirectories);
             file.hasNext(); file.next()) {
            ++count;
        }
        return count;
    }
    bool anything_runs_on_host() const {
        return std::ranges::any_of(qt(read_file(folder.path() / "disk/pids")).simplified().split(' '),
                                   [](const QString& pid) { return QFile::exists("/proc/" + pid + "/cwd"); });
    }
    /// In order, since a new host changes the fields that depend on it.
    void submit(const std::vector<std::pair<QString, QString>>& fields) {
        QWidget* dialog = QApplication::activeModalWidget();
        ASSERT_NE(dialog, nullptr);
        dialog->activateWindow();
        wait_until([&] { return dialog->isActiveWindow(); });
        for (const auto& [name, text] : fields) {
            dialog->findChild<QLineEdit*>(name)->setText(text);
        }
        QTest::keyClick(dialog->findChild<QLineEdit*>(fields.back().first), Qt::Key_Return);
    }
    ReplayEngine::State state() const { return session.engine().state(); }

    QString python;

private:
    QByteArray path_ = qgetenv("PATH");
    QByteArray temporary_ = qEnvironmentVariableIsEmpty("TMPDIR") ? "/tmp" : qgetenv("TMPDIR");
    QProcess host_;
};

TEST_F(OnHost, AModelIsSteppedThroughAndTheLinkIsCutMidway) {
    write_file(folder.path() / "disk/model.py", R"(import os, torch
def make():
    print(os.getpid(), file=open("pids", "a"), flush=True)
    return lambda x: ((x + 1) * 3).neg(), (torch.arange(4.0)[None],)
)");
    press(QKeySequence::New);
    wait_for_new_capture([&] { submit({{"host", "box"}, {"python", python}, {"target", "model.py:make"}}); });
    EXPECT_EQ(text_of("engine_status"), "Engine ready on box");
    EXPECT_EQ(cell(0, 3), "4");
    press(Qt::Key_F10);
    EXPECT_EQ(cell(0, 3), "12");
    const float seven = 7;
    std::ostringstream array;
    write_npy(array, {"", "float32", {1}, {reinterpret_cast<const char*>(&seven), sizeof seven}});
    write_file(folder.path() / "client/seven.npy", array.str());
    const Edit what_if{session.inspection().query(), folder.path() / "client/seven.npy"};
    session.playback().change([&](Scenario& scenario) { scenario.edits = {what_if}; }, &window, {});
    wait_until([&] { return cell(0, 3) == "7"; });

    cut_link();
    wait_until([&] { return state() == ReplayEngine::State::died; });
    EXPECT_TRUE(find<QLabel>("notice").text().contains("the link to box was lost")) << text_of("notice");
    wait_until([&] { return !anything_runs_on_host(); });
    press(Qt::Key_F10);
    EXPECT_EQ(session.document()->outline[session.node()].title, "neg");
    find<QPushButton>("notice_offer").click();
    EXPECT_EQ(cell(0, 3), "-7");

    // The host keeps only what has been saved.
    wait_for_new_capture([&] { press(Qt::CTRL | Qt::Key_R); });
    wait_until([&] { return copies_on_host() == 1; });
    press(QKeySequence::Save);
    choose_file("client/saved.gstep");
    press(Qt::CTRL | Qt::Key_W);
    wait_until([&] { return !anything_runs_on_host(); });
    EXPECT_EQ(copies_on_host(), 1);

    // As in a new window, neither opening the file nor capturing it again connects unasked.
    session.engine().settings.agreed_hosts.clear();
    const std::size_t earlier_logins = logins();
    wait_for_new_capture([&] { window.opener().open_file(path_of("client/saved.gstep")); });
    EXPECT_EQ(state(), ReplayEngine::State::unconnected);
    press(Qt::CTRL | Qt::Key_R);
    EXPECT_TRUE(QApplication::activeModalWidget()->findChild<QLineEdit*>("host")->isEnabled());
    QApplication::activeModalWidget()->close();
    find<QPushButton>("notice_offer").click();
    EXPECT_EQ(QApplication::activeModalWidget()->findChild<QLineEdit*>("prompt_python")->text(), python);
    EXPECT_EQ(logins(), earlier_logins);
    submit({{"prompt_host", "box"}});
    session.select_op(0);
    EXPECT_EQ(cell(0, 3), "4");
}

TEST_F(OnHost, AProgramsCaptureIsListedAndShowsItsValues) {
    write_file(folder.path() / "disk/train.py", R"(import os, torch
x, graph = torch.full((2,), float(os.environ["START"]), device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = x + 1
)");
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_R);
    submit({{"host", "box"},
            {"interpreter", qt_path(default_python())},
            {"variables", "START=4"},
            {"output_folder", path_of("client/out")},
            {"arguments", "~/train.py"}});
    ASSERT_TRUE(window.run().running()) << text_of("launch_problem");
    const auto output = [&] { return find<QPlainTextEdit>("program_output").toPlainText(); };
    wait_until([&] { return !window.run().running() && !output().isEmpty(); });
    ASSERT_EQ(window.run().report().captures.size(), 1) << output().toStdString();
    auto& list = find<QTreeWidget>("run_captures");
    list.setCurrentItem(list.findItems("graph-1.gstep", Qt::MatchRecursive).value(0));
    wait_for_new_capture([&] { press(Qt::Key_Return); });
    EXPECT_EQ(cell(0, 0), "5");
}

TEST(HostCopies, ACaptureCanNameNoOtherFileOfTheHosts) {
    EXPECT_EQ(host_copy_path("/copies", "/home/other/work/secret.gstep"), "/copies/work/secret.gstep");
    for (const char* named :
         {"/copies/../secret.gstep", "secret.gstep", "/copies/one/id_rsa", "/copies/one/.."}) {
        EXPECT_THROW(host_copy_path("/copies", named), InputError) << named;
    }
}

}  // namespace
}  // namespace graphstep
