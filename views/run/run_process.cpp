#include "views/run/run_process.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "core/base/installation.h"
#include "core/protocol/child_process.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

// Only the command knows the program's descendants, so it is never killed itself while it answers. It kills
// them on the third signal in quick succession.
constexpr int insisting_ms = 100;
constexpr int parting_grace_ms = 1500;
constexpr int most_insistences = 100;

}  // namespace

RunProcess::RunProcess(const Launch& launch) {
    process_.setProgram(qt_path(window_program().parent_path() / "graphstep"));
    process_.setArguments(launch.run_arguments());
    process_.setWorkingDirectory(launch.working_folder());
    process_.setProcessEnvironment(launch.environment());
    process_.setProcessChannelMode(QProcess::MergedChannels);
    process_.setChildProcessModifier([] {
        // The program must neither prompt on the window's terminal nor outlive a window that is killed.
        ::setsid();
        ::prctl(PR_SET_PDEATHSIG, SIGTERM);
        std::signal(SIGTERM, SIG_DFL);
    });
    connect(&process_, &QProcess::readyRead, this,
            [this] { Q_EMIT printed(decoder_.decode(process_.readAll())); });
    connect(&process_, &QProcess::finished, this, [this](int code, QProcess::ExitStatus status) {
        Q_EMIT ended(qt(ending_text(status == QProcess::NormalExit, code)));
    });
    connect(
        &process_, &QProcess::errorOccurred, this,
        [this](QProcess::ProcessError error) {
            if (error == QProcess::FailedToStart) {
                Q_EMIT printed(process_.program() + ": " + process_.errorString() + '\n');
                Q_EMIT ended("could not be started");
            }
        },
        Qt::QueuedConnection);
    connect(&insisting_, &QTimer::timeout, this, [this] {
        insisting_.setInterval(insisting_ms);
        process_.terminate();
    });
    process_.start();
}

RunProcess::~RunProcess() {
    process_.disconnect(this);
    for (int round = 0; round < most_insistences && process_.state() != QProcess::NotRunning; ++round) {
        process_.terminate();
        process_.waitForFinished(round == 0 ? parting_grace_ms : insisting_ms);
    }
}

void RunProcess::send(const QString& text) {
    process_.write(text.toUtf8());
}

void RunProcess::end_input() {
    takes_input_ = false;
    process_.closeWriteChannel();
}

void RunProcess::stop() {
    if (!std::exchange(stopping_, true)) {
        process_.terminate();
    }
}

void RunProcess::kill(int grace_ms) {
    stop();
    if (!insisting_.isActive() || grace_ms < insisting_.remainingTime()) {
        insisting_.start(grace_ms);
    }
}

}  // namespace graphstep
