// The window's program. The graphstep command starts it, and its arguments are not a public interface.

#include <QApplication>
#include <QCommandLineParser>
#include <QScreen>
#include <QTimer>

#include <atomic>
#include <csignal>

#include "core/base/installation.h"
#include "core/base/logging.h"
#include "core/base/text.h"
#include "views/graph/graph_export.h"
#include "views/session/background.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"
#include "views/timeline/timeline_export.h"
#include "views/window/main_window.h"

namespace graphstep {
namespace {

std::atomic<bool> asked_to_quit = false;

/// Leaving through the event loop removes the temporary capture and ends the engine.
void quit_on_signals() {
    for (const int signal : {SIGINT, SIGTERM}) {
        std::signal(signal, [](int /*signal*/) { asked_to_quit = true; });
    }
    auto* poll = new QTimer(qApp);
    QObject::connect(poll, &QTimer::timeout, qApp, [] {
        if (asked_to_quit) {
            QCoreApplication::exit();
        }
    });
    poll->start(200);
}

int show_window(const QCommandLineParser& parser) {
    apply_theme();
    quit_on_signals();
    const QString python = parser.isSet("python") ? parser.value("python") : settings::python();
    EngineSettings engine{python.isEmpty() ? default_python() : native_path(python).string()};
    std::ranges::transform(parser.values("import"), std::back_inserter(engine.imports), native_path);

    MainWindow window(std::move(engine));
    window.resize(QSize(1600, 1000).boundedTo(window.screen()->availableSize()));
    window.show();
    if (parser.isSet("target")) {
        window.capture({.target = native_path(parser.value("target"))}, true);
    } else if (!parser.positionalArguments().isEmpty()) {
        window.open_file(parser.positionalArguments().front());
    }
    return QApplication::exec();
}

void export_picture(const QCommandLineParser& parser) {
    const int cap = parser.value("streams").toInt();
    const DocumentPtr document = Document::load(native_path(parser.positionalArguments().value(0)), {},
                                                cap < 0 ? std::nullopt : std::optional(cap));
    if (parser.value("view") == "graph") {
        const QStringList colorings{"stream", "time", "finding", "error", "pass"};
        export_graph(scene_for_export(document, parser.value("depth").toInt(),
                                      static_cast<Coloring>(
                                          std::max<qsizetype>(colorings.indexOf(parser.value("color")), 0))),
                     native_path(parser.value("export")));
    } else {
        export_timeline(document->tasks->timeline, native_path(parser.value("export")));
    }
}

int run(int argc, char** argv) {
    const bool exporting = argc > 1 && std::string_view(argv[1]).starts_with("--export=");
    if (exporting) {
        qputenv("QT_QPA_PLATFORM", "offscreen");
    }
    const QApplication application(argc, argv);
    QApplication::setOrganizationName("graphstep");
    QApplication::setApplicationName("graphstep");
    QCommandLineParser parser;
    for (const char* option : {"python", "import", "target", "export", "view", "streams", "depth", "color"}) {
        parser.addOption({option, {}, "value"});
    }
    parser.process(application);
    if (exporting) {
        export_picture(parser);
        return 0;
    }
    const int status = show_window(parser);
    background_pool().waitForDone();
    return status;
}

}  // namespace
}  // namespace graphstep

// NOLINTNEXTLINE(bugprone-exception-escape): only if memory is too short to report it
int main(int argc, char** argv) {
    try {
        graphstep::start_logging("window");
        return graphstep::run(argc, argv);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "graphstep: %s\n", graphstep::printable(error.what()).c_str());
        return 2;
    }
}
