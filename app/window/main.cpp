// The window's program. The graphstep command starts it, and its arguments are not a public interface.

#include <spdlog/spdlog.h>

#include <QApplication>
#include <QCommandLineParser>
#include <QTimer>

#include <atomic>
#include <csignal>

#include "app/window/desktop.h"
#include "core/base/installation.h"
#include "core/base/logging.h"
#include "core/base/messages.h"
#include "core/export/export_request.h"
#include "views/export/exports.h"
#include "views/host/ssh_prompt.h"
#include "views/session/background.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"
#include "views/window/main_window.h"

namespace graphstep {
namespace {

std::atomic<bool> asked_to_quit = false;

/// Leaving through the event loop removes the temporary capture, and ends the engine and a running program.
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

void log_qt_messages() {
    qInstallMessageHandler([](QtMsgType type, const QMessageLogContext& /*context*/, const QString& message) {
        spdlog::log(type == QtDebugMsg || type == QtInfoMsg ? spdlog::level::debug
                    : type == QtWarningMsg                  ? spdlog::level::warn
                                                            : spdlog::level::err,
                    "Qt: {}", message.toStdString());
    });
}

int show_window(const QCommandLineParser& parser) {
    apply_theme();
    quit_on_signals();
    const QString python = parser.isSet("python") ? parser.value("python") : settings::python();
    EngineSettings engine{python.isEmpty() ? default_python() : native_path(python).string()};
    std::ranges::transform(parser.values("import"), std::back_inserter(engine.imports), native_path);
    engine.runs_kernels = parser.isSet("run-kernels");
    const Host host =
        engine.host = {native_path(parser.value("host")), native_path(parser.value("host-python")),
                       native_path(parser.value("host-folder"))};

    MainWindow window(std::move(engine));
    window.show_as_left();
    if (parser.isSet("target")) {
        window.captures().capture({.target = native_path(parser.value("target")),
                                   .folder = host.folder,
                                   .remote = {host.name, host.python}},
                                  true);
    } else if (parser.positionalArguments().size() > 1) {
        window.opener().open_job(parser.positionalArguments());
    } else if (!parser.positionalArguments().isEmpty()) {
        window.opener().open_file(parser.positionalArguments().front(), parser.value("below"));
    }
    const int status = QApplication::exec();
    window.remember_layout();
    return status;
}

/// The request as JSON, and then its paths.
void export_picture(std::span<char*> words) {
    auto request = parse_json(words[0]).get<ExportRequest>();
    std::tie(request.file, request.against, request.output, request.preset, request.save_as_preset) =
        std::tie(words[1], words[2], words[3], words[4], words[5]);
    request.more_files.assign(words.begin() + 6, words.end());
    const ExportJob job = request.prepare([](double /*fraction*/) {});
    print_warnings(job.notes());
    const QStringList colorings{"stream", "time", "finding", "error", "pass"};
    write_export(
        job, request.chosen_view(), request.output,
        {request.depth, static_cast<Coloring>(std::max<qsizetype>(colorings.indexOf(qt(request.color)), 0))});
    request.save_settings(job);
}

int run(int argc, char** argv) {
    prepare_desktop();
    QApplication::setOrganizationName("graphstep");
    QApplication::setApplicationName("graphstep");
    constexpr int export_words = 8;
    if (argc >= export_words && std::string_view(argv[1]) == "--export") {
        qputenv("QT_QPA_PLATFORM", "offscreen");
        // Qt would take a file named -style for an option of its own.
        int program_only = 1;
        const QApplication application(program_only, argv);
        export_picture(std::span(argv, argc).subspan(2));
        return 0;
    }
    if (argc == 2 && qEnvironmentVariableIsSet(ssh_prompt_variable)) {
        int program_only = 1;
        const QApplication application(program_only, argv);
        apply_theme();
        return answer_ssh_prompt(qt(argv[1]));
    }
    keep_recent_log();
    const QApplication application(argc, argv);
    log_qt_messages();
    spdlog::info("graphstep {} with Qt {} on {}", version(), qVersion(),
                 QApplication::platformName().toStdString());
    QCommandLineParser parser;
    for (const char* option : {"python", "import", "target", "below", "host", "host-python", "host-folder"}) {
        parser.addOption({option, {}, "value"});
    }
    parser.addOption(QCommandLineOption("run-kernels"));
    parser.process(application);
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
        graphstep::print_message(error.what());
        return 2;
    }
}
