// What scrolling through a tensor of 1 GB costs the window's process, beside the same for one of 1 MB.

#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <QApplication>
#include <QElapsedTimer>
#include <QKeyEvent>
#include <QScrollBar>
#include <QTimer>

#include <fstream>
#include <random>

#include "core/base/installation.h"
#include "views/session/background.h"
#include "views/theme/theme.h"
#include "views/values/cell_grid.h"
#include "views/values/heat_map.h"
#include "views/window/main_window.h"

namespace graphstep {
namespace {

constexpr int jumps = 400;
constexpr int zooms = 12;
constexpr int zoom_pause_ms = 400;

const char* const model = R"(import torch
def make():
    return (lambda rows, columns: (rows[:, None] * columns).sum()), (torch.randn({0}), torch.randn({0}))
)";

double resident_bytes() {
    double pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * static_cast<double>(::sysconf(_SC_PAGESIZE));
}

/// Runs the event loop, and notes the longest that it went without a turn, and the most memory in use.
class Observer {
public:
    void run_until(const std::function<bool()>& done) {
        QElapsedTimer turn;
        do {
            turn.start();
            QCoreApplication::processEvents();
            longest_ms = std::max(longest_ms, static_cast<double>(turn.nsecsElapsed()) / 1e6);
            peak_bytes = std::max(peak_bytes, resident_bytes());
            ::usleep(200);
        } while (!done());
    }

    double longest_ms = 0;
    double peak_bytes = 0;
};

Observer scroll(int side) {
    const TemporaryFolder folder;
    write_file(folder.path() / "model.py", fmt::format(fmt::runtime(model), side));
    MainWindow window({default_python()});
    window.resize(1600, 1000);
    window.show();
    window.captures().capture(
        {.target = "model.py:make", .folder = folder.path(), .warm_ups = 0, .retraces = 0, .timing = false},
        true);
    Session& session = window.session();
    Observer().run_until([&] { return session.inspection().values().has_value(); });
    session.navigator().go_to("op 0");
    Observer().run_until([&] { return session.inspection().values().has_value(); });

    const double before = resident_bytes();
    Observer observer;
    session.navigator().go_to("mul");
    observer.run_until([&] { return session.inspection().values().has_value(); });
    auto* grid = window.findChild<CellGrid*>("inspector_cells");
    std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed)
    for (int jump = 0; jump < jumps; ++jump) {
        for (QScrollBar* bar : {grid->verticalScrollBar(), grid->horizontalScrollBar()}) {
            bar->setValue(static_cast<int>(random() % (bar->maximum() + 1)));
        }
        observer.run_until([&] {
            return !grid->text_at({grid->verticalScrollBar()->value(), grid->horizontalScrollBar()->value()})
                        .isEmpty();
        });
    }
    window.findChild<QAction*>("show_heat_map")->trigger();
    for (int zoom = 0; zoom < zooms; ++zoom) {
        QElapsedTimer pause;
        pause.start();
        observer.run_until([&] { return pause.hasExpired(zoom_pause_ms); });
        QKeyEvent closer(QEvent::KeyPress, Qt::Key_Plus, {});
        QApplication::sendEvent(window.findChild<HeatMap*>("inspector_map"), &closer);
    }
    observer.peak_bytes -= before;
    return observer;
}

}  // namespace
}  // namespace graphstep

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) {
    using namespace graphstep;
    const TemporaryFolder settings;
    qputenv("XDG_CONFIG_HOME", settings.path().c_str());
    qputenv("QT_QPA_PLATFORM", "offscreen");
    const QApplication application(argc, argv);
    apply_theme();
    const Observer large = scroll(16384);
    const Observer small = scroll(512);
    fmt::print(
        "\nScrolling and zooming a tensor of 1 GB, beside one of 1 MB\n"
        "  the window's process grows by {:.1f} MB (target 100 MB), against {:.1f} MB\n"
        "  its longest turn of the event loop is {:.0f} ms, against {:.0f} ms: {:.1f}x\n",
        large.peak_bytes / 1e6, small.peak_bytes / 1e6, large.longest_ms, small.longest_ms,
        large.longest_ms / small.longest_ms);
    background_pool().waitForDone();
}
