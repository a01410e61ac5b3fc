#include "tests/window/driver.h"

#include <QAbstractButton>
#include <QAbstractScrollArea>
#include <QApplication>
#include <QFileDialog>
#include <QLineEdit>
#include <QMessageBox>
#include <QMimeData>
#include <QProcess>
#include <QSettings>
#include <QWindow>

#include "core/base/installation.h"
#include "core/base/logging.h"
#include "views/graph/graph_view.h"
#include "views/session/background.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"
#include "views/values/cell_grid.h"

namespace graphstep {

WindowTest::FreshSettings::FreshSettings() {
    QSettings().clear();
    choose_theme(Theme::system);
}

WindowTest::WindowTest() : window({default_python()}) {
    window.resize(1600, 1000);
    window.show();
    QObject::connect(&discarding, &QTimer::timeout, [] {
        if (const QMessageBox* question = unsaved_question()) {
            question->button(QMessageBox::Discard)->click();
        }
    });
    discarding.start(10);
}

QMessageBox* WindowTest::unsaved_question() {
    QWidget* front = QApplication::activeModalWidget();
    return front != nullptr && front->objectName() == "unsaved_work" ? static_cast<QMessageBox*>(front)
                                                                     : nullptr;
}

void WindowTest::drop(QWidget& target, const QString& path) {
    QMimeData data;
    data.setUrls({QUrl::fromLocalFile(path)});
    const QPointF at = target.mapTo(&window, target.rect().center());
    QDragEnterEvent enter(at, Qt::CopyAction | Qt::MoveAction, &data, Qt::LeftButton, Qt::ShiftModifier);
    QDropEvent release(at, Qt::CopyAction | Qt::MoveAction, &data, Qt::LeftButton, Qt::ShiftModifier);
    QCoreApplication::sendEvent(window.windowHandle(), &enter);
    QCoreApplication::sendEvent(window.windowHandle(), &release);
    EXPECT_EQ(release.dropAction(), Qt::CopyAction);
}

std::string WindowTest::text_of(const QString& label) {
    return find<QLabel>(label).text().toStdString();
}

void WindowTest::wait_until(const std::function<bool()>& condition, std::source_location caller) {
    if (!QTest::qWaitFor(condition, 120'000)) {
        throw std::runtime_error("waited in vain at line " + std::to_string(caller.line()));
    }
}

QString WindowTest::path_of(const std::string& name) const {
    return qt_path(folder.path() / name);
}

void WindowTest::write_model(const std::string& source) const {
    write_file(folder.path() / "model.py", "import torch\nfrom torch import nn" + source);
}

QStringList WindowTest::ask_pytorch(const QString& script) const {
    QProcess python;
    python.setWorkingDirectory(path_of(""));
    python.start(qt_path(default_python()), {"-B", "-c", "from model import *\n" + script});
    python.waitForFinished(-1);
    EXPECT_EQ(python.exitCode(), 0) << python.readAllStandardError().toStdString();
    return QString::fromUtf8(python.readAllStandardOutput()).simplified().split(' ');
}

void WindowTest::press(const QKeySequence& keys) {
    window.activateWindow();
    wait_until([&] { return window.isActiveWindow(); });
    QTest::keySequence(&window, keys);
}

void WindowTest::type_keys(const QKeySequence& keys) {
    wait_until([] {
        return QApplication::activePopupWidget() != nullptr || QApplication::activeWindow() != nullptr;
    });
    QWidget* front = QApplication::activePopupWidget() != nullptr ? QApplication::activePopupWidget()
                                                                  : QApplication::activeWindow();
    QTest::keySequence(front->windowHandle(), keys);
}

QString WindowTest::sample_capture(const QString& name) {
    static const TemporaryFolder kept;
    QString file = qt_path(kept.path()) + "/" + name + ".gstep";
    if (!QFile::exists(file)) {
        QProcess check;
        check.setWorkingDirectory(qt_path(sample_models_folder()));
        QStringList words{"check", name + ".py:make", "-o", file};
        if (name == "data_dependent_loop") {
            words << "--inputs" << name + ".py:inputs";
        }
        check.start(QCoreApplication::applicationDirPath() + "/graphstep", words);
        check.waitForFinished(-1);
        EXPECT_TRUE(QFile::exists(file)) << check.readAllStandardError().toStdString();
    }
    return file;
}

bool is_on_screen(const QWidget* widget) {
    // An opaque viewport covers all of its view.
    const auto* area = qobject_cast<const QAbstractScrollArea*>(widget);
    return !(area != nullptr ? area->viewport() : widget)->visibleRegion().isEmpty();
}

void WindowTest::open_without_values(const QString& sample) {
    session.engine().settings.python = folder.path() / "no-python";
    wait_for_new_capture([&] { window.opener().open_file(sample_capture(sample)); });
    wait_until([&] { return find<GraphView>("graph").is_laid_out() && session.comparison(); });
    window.activateWindow();
    wait_until([&] { return window.isActiveWindow(); });
}

void WindowTest::start_capture(const QString& target, const QString& inputs) {
    press(QKeySequence::New);
    QWidget* dialog = QApplication::activeModalWidget();
    dialog->findChild<QLineEdit*>("folder")->setText(path_of(""));
    dialog->findChild<QLineEdit*>("inputs")->setText(inputs);
    auto* field = dialog->findChild<QLineEdit*>("target");
    field->clear();
    QTest::keyClicks(field, target);
    QTest::keyClick(field, Qt::Key_Return);
}

void WindowTest::wait_for_new_capture(const std::function<void()>& start) {
    const DocumentPtr before = session.document();
    start();
    wait_until([&] {
        return session.document() != before && session.engine().state() != ReplayEngine::State::starting;
    });
}

void WindowTest::capture(const QString& target, const QString& inputs) {
    wait_for_new_capture([&] { start_capture(target, inputs); });
}

void WindowTest::choose_file(const std::string& name) {
    auto* dialog = qobject_cast<QFileDialog*>(QApplication::activeModalWidget());
    ASSERT_NE(dialog, nullptr);
    dialog->findChild<QLineEdit*>("fileNameEdit")->setText(path_of(name));
    static_cast<QDialog*>(dialog)->accept();
    wait_until([&] { return std::filesystem::exists(folder.path() / name); });
}

TimelineView& WindowTest::shown_timeline() {
    return dynamic_cast<TimelineView&>(find<QAbstractScrollArea>("timeline"));
}

Pick WindowTest::pick_named(std::string_view title, int file) {
    const Timeline& timeline = *window.timeline()->arrangement().files.at(file);
    for (RowId row = 0; row < std::ssize(timeline.rows); ++row) {
        for (std::uint32_t index = 0; index < timeline.slices(row).size(); ++index) {
            if (timeline.labels[timeline[{row, index}].label].title == title) {
                return {file, {row, index}};
            }
        }
    }
    throw std::runtime_error("the timeline has no " + std::string(title));
}

QString WindowTest::cell(int row, int column) {
    const auto read = [&] { return find<CellGrid>("inspector_cells").text_at({row, column}); };
    wait_until([&] { return !read().isEmpty(); });
    return read();
}

}  // namespace graphstep

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) {
    testing::InitGoogleTest(&argc, argv);
    const graphstep::TemporaryFolder settings;
    qputenv("XDG_CONFIG_HOME", settings.path().c_str());
    qputenv("QT_QPA_PLATFORM", "offscreen");
    qputenv("OMP_NUM_THREADS", "1");
    qputenv("GRAPHSTEP_LOG", qgetenv("GRAPHSTEP_LOG").isEmpty() ? "off" : qgetenv("GRAPHSTEP_LOG"));
    graphstep::start_logging("window");
    graphstep::keep_recent_log();
    qInstallMessageHandler(
        [](QtMsgType /*type*/, const QMessageLogContext& /*context*/, const QString& message) {
            if (!message.startsWith("This plugin does not support")) {
                std::cerr << message.toStdString() << '\n';
            }
        });
    const QApplication application(argc, argv);
    QApplication::setOrganizationName("graphstep");
    graphstep::apply_theme();
    const int status = RUN_ALL_TESTS();
    graphstep::background_pool().waitForDone();
    return status;
}
