// Makes the manual's pictures in the real window. The workflows' code is taken from docs/workflows.md.
#include <QApplication>
#include <QComboBox>
#include <QDir>
#include <QLineEdit>
#include <QPainter>
#include <QPlainTextEdit>
#include <QProcess>
#include <QRegularExpression>
#include <QTabWidget>

#include "core/base/installation.h"
#include "tests/window/driver.h"
#include "views/program/output_plot.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

QString in_sources(const QString& path) {
    return GRAPHSTEP_SOURCES "/" + path;
}

class Screenshots : public WindowTest {
protected:
    Screenshots() {
        window.resize(1366, 768);
        QDir::setCurrent(path_of(""));
        const QString manual =
            QString::fromStdString(read_file(native_path(in_sources("docs/workflows.md"))));
        std::string models = "import torch, transformers\n";
        for (const QRegularExpressionMatch& block :
             QRegularExpression(R"(```python\n([\s\S]*?)```)").globalMatch(manual)) {
            block.captured(1).startsWith("def ") ? void(models += "\n\n" + block.captured(1).toStdString())
                                                 : write_file("serve.py", block.captured(1).toStdString());
        }
        write_file("models.py", models);
        QFile::copy(in_sources("tests/models/zoo.py"), "zoo.py");
    }

    /// With the dialog or the popup that is over it, once the panels have had their answers.
    void save(const QString& name, QWidget* subject = nullptr) {
        QTest::qWait(2500);
        QPixmap picture = (subject != nullptr ? subject : &window)->grab();
        if (QWidget* popup = QApplication::activePopupWidget()) {
            QPainter(&picture).drawPixmap(window.mapFromGlobal(popup->pos()), popup->grab());
        }
        EXPECT_TRUE(picture.save(in_sources("docs/images/" + name + ".png"), "PNG", 0));
    }
    void wait_for_values() {
        wait_until([&] { return session.inspection().values().has_value(); });
    }
    void wait_for_report(const char* start) {
        wait_until([&] { return text_of("stop_report").starts_with(start); });
    }
    static void command(const QStringList& words) { EXPECT_LE(QProcess::execute("graphstep", words), 1); }
    void run(const QString& typed) {
        window.run().start(
            {.interpreter = qt_path(default_python()), .folder = path_of(""), .arguments = typed});
        wait_until([&] { return !window.run().running(); });
    }
};

TEST_F(Screenshots, ResNet) {
    write_model(R"(
import torchvision
def make():
    torch.manual_seed(0)
    y, x = torch.meshgrid(torch.linspace(-1, 1, 224), torch.linspace(-1, 1, 224), indexing="ij")
    image = torch.stack([x * x + y * y < 0.4, (9 * x).sin() > 0.5, x.abs() + y.abs() < 0.5]).float()
    return torchvision.models.resnet50().eval(), (image[None],)
)");
    capture();
    session.navigator().go_to("layer1.0.conv2");
    press(Qt::ALT | Qt::Key_3);
    wait_for_values();
    save("resnet50");
    find<QAction>("layout_values").trigger();
    session.navigator().go_to("maxpool");
    session.inspection().set_slice("0, :12");
    save("values");
    find<QAction>("layout_diagnose").trigger();
    choose_theme(Theme::dark);
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_P);
    QTest::keyClicks(QApplication::activePopupWidget()->focusWidget(), "step back");
    save("palette");
}

TEST_F(Screenshots, Streams) {
    capture("zoo.py:inception_v3");
    session.navigator().go_to("Mixed_5b.branch5x5_1");
    find<QComboBox>("graph_highlight").setCurrentIndex(1);
    press(Qt::CTRL | Qt::Key_2);
    press(Qt::CTRL | Qt::Key_M);
    save("graph");
    find<QAction>("layout_performance").trigger();
    save("performance");
}

TEST_F(Screenshots, WhichReplay) {
    run("python serve.py");
    save("program");
    find<QAction>("show_memory").trigger();
    save("memory");
    press(Qt::CTRL | Qt::Key_W);
    auto& plot = find<OutputPlot>("output_plot");
    QTest::mouseClick(&plot, Qt::LeftButton, {}, plot.point_of(24));
    wait_for_values();
    press(Qt::CTRL | Qt::Key_J);
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_H);
    save("origin");
    press(Qt::CTRL | Qt::Key_E);
    for (const char* expression : {"mask.sum(1)", "total / mask.sum(1, keepdim=True).clamp(min=1)"}) {
        QTest::keyClicks(window.focusWidget(), expression);
        QTest::keyClick(window.focusWidget(), Qt::Key_Return);
        QTest::qWait(1000);
    }
    save("console", find<QPlainTextEdit>("console_output").parentWidget());
}

TEST_F(Screenshots, FreedInput) {
    write_model(R"(
x = torch.ones(1024, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = x * 2
del x
noise = torch.randn(1024, device="cuda")
graph.replay()
print(y.sum())
)");
    run("python model.py");
    wait_for_new_capture(
        [&] { window.opener().open_file(qt_path(window.run().report().captures.at(0).file)); });
    save("address-map");
}

TEST_F(Screenshots, Mixtral) {
    capture("models.py:mixtral");
    save("mixtral");
    find<QAction>("layout_values").trigger();
    press(Qt::Key_F7);
    save("mixtral-diff");
}

TEST_F(Screenshots, T5) {
    command({"check", "models.py:t5", "-o", "good.gstep"});
    capture("models.py:t5_with_bad_weight");
    find<QAction>("layout_values").trigger();
    session.compare_with_file("good.gstep");
    wait_until([&] { return text_of("value_verdict").starts_with("A real difference"); });
    save("t5-values");
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_M);
    wait_for_report("The first mismatch");
    save("t5");
}

TEST_F(Screenshots, Export) {
    capture("models.py:whisper");
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_E);
    QApplication::activeModalWidget()->resize(1200, 660);
    save("export", QApplication::activeModalWidget());
}

TEST_F(Screenshots, Ranks) {
    write_model(R"(
import time, torch.distributed as dist
dist.init_process_group("gloo")
model = nn.parallel.DistributedDataParallel(nn.Sequential(*(nn.Linear(256, 256) for _ in range(4))))
rank = dist.get_rank()
with torch.profiler.profile() as profile:
    for step in range(3):
        time.sleep(0.03 if rank == 2 else 0)
        model(torch.randn(64, 256)).sum().backward()
profile.export_chrome_trace(f"rank{rank}.json")
)");
    EXPECT_EQ(QProcess::execute(qt_path(default_python()), {"-m", "torch.distributed.run", "--standalone",
                                                            "--nproc-per-node=3", "model.py"}),
              0);
    window.opener().open_job({"rank0.json", "rank1.json", "rank2.json"});
    save("ranks");
}

TEST_F(Screenshots, PublicTraces) {
    const QString eager = in_sources("../shared/traces/kineto/rtx5080_eager.json.gz");
    const QString replay = in_sources("../shared/traces/kineto/rtx5080_graph_replay.json.gz");
    if (!QFile::exists(eager)) {
        GTEST_SKIP() << "the public traces are absent";
    }
    window.opener().open_file(eager, replay);
    wait_until([&] { return window.timeline() != nullptr && window.timeline()->opened_files().size() == 2; });
    window.resize(1366, 900);
    window.timeline()->change([](TimelineChoices& choices) {
        for (const char* lane : {"1//main thread", "1//autograd thread", "2//main thread"}) {
            choices.lanes[lane].folded = true;
        }
    });
    auto& tables = find<QTabWidget>("timeline_tables");
    QTest::qWait(1000);
    tables.setCurrentIndex(tables.count() - 2);
    save("timeline");
    command({"export", eager, "--against", replay, "--view", "timeline", "--dpi", "200", "-o",
             in_sources("docs/images/figure.png")});
}

}  // namespace
}  // namespace graphstep
