// Opens a capture in the window, and exits once its graph is laid out and painted. It prints its peak memory.

#include <sys/resource.h>

#include <QApplication>
#include <QTimer>

#include <iostream>

#include "core/base/installation.h"
#include "core/base/logging.h"
#include "views/graph/graph_view.h"
#include "views/session/background.h"
#include "views/theme/theme.h"
#include "views/window/main_window.h"
#include "views/window/workspace.h"

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) {
    using namespace graphstep;
    const TemporaryFolder settings;
    qputenv("XDG_CONFIG_HOME", settings.path().c_str());
    qputenv("QT_QPA_PLATFORM", "offscreen");
    const QApplication application(argc, argv);
    start_logging("benchmark");
    apply_theme();
    MainWindow window({default_python()});
    window.resize(1600, 1000);
    window.show();
    window.opener().open_file(QApplication::arguments().value(1));

    const Pages* const pages = window.findChild<Pages*>();
    QTimer poll;
    QObject::connect(&poll, &QTimer::timeout, [&] {
        if (window.findChild<QWidget*>("notice")->isVisible()) {
            QApplication::exit(1);
        } else if (pages->shows_capture() && pages->workspace().graph()->is_laid_out()) {
            QApplication::exit(window.grab().isNull() ? 1 : 0);
        }
    });
    poll.start(20);
    const int status = QApplication::exec();
    // In kB, and without the engine's, which is a process of its own.
    rusage usage{};
    ::getrusage(RUSAGE_SELF, &usage);
    std::cout << usage.ru_maxrss << '\n';
    background_pool().waitForDone();
    return status;
}
