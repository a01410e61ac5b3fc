#include "views/run/launch.h"

#include <QDir>
#include <QRegularExpression>
#include <QSettings>
#include <QStandardPaths>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/secrets.h"
#include "views/run/shell_words.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

template <typename SomeLaunch, typename Visit>
void each_launch_setting(SomeLaunch& launch, const Visit& visit) {
    visit("launch/interpreter", launch.interpreter);
    visit("launch/folder", launch.folder);
    visit("launch/arguments", launch.arguments);
    visit("launch/variables", launch.variables);
    visit("launch/module", launch.module);
    visit("launch/function", launch.function);
    visit("launch/output", launch.output);
    visit("launch/warm_ups", launch.warm_ups);
    visit("launch/retraces", launch.retraces);
    visit("launch/save_tensors", launch.save_tensors);
    visit("launch/emulate", launch.emulate);
    visit("launch/world_size", launch.world_size);
    visit("launch/rank", launch.rank);
    visit("launch/host", launch.host);
    visit("launch/keep_replays", launch.keep_replays);
}

/// `folder` is null if it is not on this machine.
void require_script(const QStringList& words, const QDir* folder) {
    static const QRegularExpression python(R"(\Apython[\d.]*\z)");
    if (words.isEmpty()) {
        throw InputError("there is nothing to run: name a script, or -m and a module");
    }
    const QString& first = words.front();
    if (python.match(first).hasMatch() && (folder == nullptr || !folder->exists(first))) {
        throw InputError("the interpreter has a field of its own, so leave {} out here", first.toStdString());
    }
    if (first.endsWith(".py") && !first.startsWith('-') && folder != nullptr && !folder->exists(first)) {
        throw InputError("there is no {}", folder->filePath(first).toStdString());
    }
}

void require_writable_folder(const QString& path) {
    QFileInfo nearest(path);
    while (!nearest.exists()) {
        nearest = QFileInfo(nearest.path());
    }
    if (!nearest.isDir() || !nearest.isWritable()) {
        throw InputError("the captures cannot be kept there, because {} is {}",
                         nearest.filePath().toStdString(), nearest.isDir() ? "not writable" : "not a folder");
    }
}

QStringList assignments_in(const QString& variables, bool for_host) {
    static const QRegularExpression assignment(R"(\A[A-Za-z_]\w*=)");
    // Python holds its output back when that goes to a pipe.
    QStringList all = QStringList{"PYTHONUNBUFFERED=1"} + split_shell_words(variables, for_host);
    for (const QString& word : all) {
        if (!assignment.match(word).hasMatch()) {
            throw InputError("expected NAME=value, not {}", word.toStdString());
        }
    }
    return all;
}

QString host_of_report(const QString& folder) {
    try {
        return qt_line(
            parse_json(read_file(native_path(folder) / run_report_name)).at("host").value("name", ""));
    } catch (const std::exception&) {
        return {};
    }
}

}  // namespace

Launch Launch::last(const QString& python, const Host& given) {
    Launch launch{python, QDir::currentPath()};
    const QSettings stored;
    each_launch_setting(launch, [&]<typename Value>(const char* key, Value& value) {
        value = qvariant_cast<Value>(stored.value(key, value));
    });
    if (given) {
        launch.host = qt_line(given.name);
        launch.interpreter = qt_path(given.python);
        launch.folder = qt_path(given.folder);
    }
    return launch;
}

void Launch::remember() const {
    QSettings stored;
    each_launch_setting(*this, [&](const char* key, const auto& value) { stored.setValue(key, value); });
}

Launch Launch::of_report(const RunReport& report, const QString& output) {
    QStringList words;
    std::ranges::transform(report.command, std::back_inserter(words), qt_path);
    Launch launch{words.value(0), qt_path(report.folder), join_shell_words(words.mid(1))};
    launch.output = output;
    launch.host = host_of_report(output);
    for (const ReportedCapture& capture : report.captures) {
        if (is_programs_calls(capture.made_by)) {
            (capture.made_by == RecordingSource::module ? launch.module : launch.function) =
                qt_line(capture.target);
        }
    }
    return launch;
}

std::optional<Launch::Problem> Launch::problem() const {
    const bool here = host.isEmpty();
    if (here && (folder.isEmpty() || !QFileInfo(working_folder()).isDir())) {
        return Problem{Field::folder, folder.isEmpty() ? "Name the folder to run the program in."
                                                       : "There is no folder " + working_folder() + "."};
    }
    Field field = Field::variables;
    try {
        assignments_in(variables, !here);
        field = Field::host;
        if (!here) {
            require_usable(remote_host());
        }
        field = Field::interpreter;
        if (here && interpreter_path().isEmpty()) {
            throw InputError("there is no program {}", interpreter.toStdString());
        }
        field = Field::arguments;
        if (arguments.contains(qt(secret_mask))) {
            throw InputError("the report hid a secret in these arguments; type it in place of {}",
                             secret_mask);
        }
        const QDir working(working_folder());
        require_script(split_shell_words(arguments), here ? &working : nullptr);
        field = Field::keep_replays;
        const ReplaySelection refuses_bad_text(keep_replays.toStdString());
        field = Field::output;
        require_writable_folder(output_folder());
    } catch (const InputError& error) {
        return Problem{field, sentence(qt(error.what()))};
    }
    return std::nullopt;
}

Host Launch::remote_host() const {
    const qsizetype name = interpreter.lastIndexOf('/') + 1;
    const QString python =
        interpreter.mid(name).startsWith("python") ? interpreter : interpreter.left(name) + "python3";
    return host.isEmpty() ? Host() : Host{native_path(host), native_path(python), native_path(folder)};
}

QString Launch::working_folder() const {
    return host.isEmpty() ? QDir(with_home(folder)).absolutePath() : QDir::currentPath();
}

QString Launch::output_folder() const {
    return QDir::cleanPath(QDir(working_folder()).absoluteFilePath(with_home(output)));
}

QProcessEnvironment Launch::environment() const {
    QProcessEnvironment all = QProcessEnvironment::systemEnvironment();
    if (host.isEmpty()) {
        for (const QString& word : assignments_in(variables, false)) {
            all.insert(word.section('=', 0, 0), with_home(word.section('=', 1)));
        }
    } else {
        for (const auto& [name, value] : ssh_prompt_variables()) {
            all.insert(qt(name), qt_path(value));
        }
    }
    return all;
}

QString Launch::interpreter_path() const {
    if (!host.isEmpty()) {
        return {};
    }
    const QString name = with_home(interpreter);
    return QStandardPaths::findExecutable(
        name.contains('/') ? QDir(working_folder()).absoluteFilePath(name) : name,
        environment().value("PATH").split(':', Qt::SkipEmptyParts));
}

QStringList Launch::command() const {
    if (host.isEmpty()) {
        return QStringList{with_home(interpreter)} + split_shell_words(arguments);
    }
    // A host looks for its interpreter from the home folder, before it enters the program's.
    const bool relative =
        interpreter.contains('/') && !interpreter.startsWith('/') && !interpreter.startsWith("~/");
    return QStringList{relative ? "~/" + interpreter : interpreter} + split_shell_words(arguments, true);
}

QStringList Launch::run_arguments() const {
    QStringList words{"run", "--output=" + output_folder(), QString("--warm-ups=%1").arg(warm_ups),
                      QString("--retraces=%1").arg(retraces)};
    if (!module.isEmpty()) {
        words.append("--module=" + module);
    }
    if (!function.isEmpty()) {
        words.append("--function=" + function);
    }
    if (!keep_replays.isEmpty() && save_tensors) {
        words.append("--keep-replays=" + keep_replays);
    }
    if (!save_tensors) {
        words.append("--no-tensors");
    }
    if (!emulate) {
        words.append("--no-emulation");
    }
    if (world_size > 1) {
        words << QString("--world-size=%1").arg(world_size) << QString("--rank=%1").arg(rank);
    }
    if (!host.isEmpty()) {
        words << "--host=" + host << "--python=" + qt_path(remote_host().python);
        if (!folder.isEmpty()) {
            words << "--host-folder=" + folder;
        }
        for (const QString& assignment : assignments_in(variables, true)) {
            words << "--env=" + assignment;
        }
    }
    return words + QStringList{"--"} + command();
}

}  // namespace graphstep
