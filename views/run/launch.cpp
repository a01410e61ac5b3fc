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

bool is_assignment(const QString& word) {
    static const QRegularExpression assignment(R"(\A[A-Za-z_]\w*=)");
    return assignment.match(word).hasMatch();
}

bool is_python(const QString& program) {
    return QFileInfo(program).fileName().startsWith("python");
}

/// `folder` is null if it is not on this machine.
void require_script(const QStringList& words, const QDir* folder) {
    if (words.isEmpty()) {
        throw InputError("there is nothing to run: name a script, or -m and a module");
    }
    const QString& first = words.front();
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

Launch Launch::of_fields(const QVariantMap& fields) {
    Launch launch;
    each_launch_setting(launch, [&]<typename Value>(const char* key, Value& value) {
        value = qvariant_cast<Value>(fields.value(key, value));
    });
    return launch;
}

QVariantMap Launch::fields() const {
    QVariantMap all;
    each_launch_setting(*this, [&](const char* key, const auto& value) { all.insert(key, value); });
    return all;
}

Launch Launch::of_report(const RunReport& report, const QString& output) {
    QStringList words;
    std::ranges::transform(report.command, std::back_inserter(words), qt_path);
    Launch launch{words.value(0), qt_path(report.folder), join_shell_words(words)};
    if (is_python(launch.interpreter)) {
        launch.arguments = join_shell_words(QStringList{"python"} + words.mid(1));
    }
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
        assignments();
        field = Field::arguments;
        if (arguments.contains(qt(secret_mask))) {
            throw InputError("the report hid a secret in these arguments; type it in place of {}",
                             secret_mask);
        }
        const TypedCommand typed = typed_command();
        field = Field::host;
        if (!here) {
            require_usable(remote_host());
        }
        field = typed.program == with_home(interpreter) ? Field::interpreter : Field::arguments;
        if (here && interpreter_path().isEmpty()) {
            throw InputError("there is no program {}", typed.program.toStdString());
        }
        field = Field::arguments;
        if (const QDir working(working_folder());
            is_python(typed.program) || typed.arguments.value(0).endsWith(".py")) {
            require_script(typed.arguments, here ? &working : nullptr);
        }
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
    const QString program = typed_command().program;
    const QString python = is_python(program)       ? program
                           : is_python(interpreter) ? interpreter
                                                    : program.left(program.lastIndexOf('/') + 1) + "python3";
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
        for (const QString& word : typed_command().assignments) {
            all.insert(word.section('=', 0, 0), with_home(word.section('=', 1)));
        }
    } else {
        for (const auto& [name, value] : ssh_prompt_variables()) {
            all.insert(qt(name), qt_path(value));
        }
    }
    return all;
}

QStringList Launch::assignments() const {
    // Python holds its output back when that goes to a pipe.
    QStringList all = QStringList{"PYTHONUNBUFFERED=1"} + split_shell_words(variables, !host.isEmpty());
    if (const auto wrong = std::ranges::find_if_not(all, is_assignment); wrong != all.end()) {
        throw InputError("expected NAME=value, not {}", wrong->toStdString());
    }
    return all;
}

QString Launch::find_program(const QString& name, const QStringList& assignments) const {
    QString path = qEnvironmentVariable("PATH");
    for (const QString& word : assignments) {
        path = word.startsWith("PATH=") ? with_home(word.section('=', 1)) : path;
    }
    return QStandardPaths::findExecutable(
        name.contains('/') ? QDir(working_folder()).absoluteFilePath(name) : name,
        path.split(':', Qt::SkipEmptyParts));
}

Launch::TypedCommand Launch::typed_command() const {
    const bool here = host.isEmpty();
    TypedCommand typed{assignments(), here ? with_home(interpreter) : interpreter,
                       split_shell_words(arguments, !here)};
    while (!typed.arguments.isEmpty() && is_assignment(typed.arguments.front())) {
        typed.assignments.append(typed.arguments.takeFirst());
    }
    const QString first = typed.arguments.value(0);
    const QFileInfo as_file(QDir(working_folder()).filePath(first));
    // Python also runs a folder, or a script with any name.
    const bool is_script =
        first.isEmpty() || first.startsWith('-') || first.endsWith(".py") ||
        (here && as_file.exists() && (as_file.isDir() || !first.contains('/') || !as_file.isExecutable()));
    if (first == "python" || first == "python3") {
        typed.program = is_python(typed.program) ? typed.program : first;
        typed.arguments.removeFirst();
    } else if (!is_script && (is_python(typed.program) ||
                              QFileInfo(first).fileName() == QFileInfo(typed.program).fileName())) {
        // The interpreter's own torchrun or pytest comes before any other.
        const QString beside = typed.program.left(typed.program.lastIndexOf('/') + 1) + first;
        typed.program = !first.contains('/') && (!here || !find_program(beside, typed.assignments).isEmpty())
                            ? beside
                            : first;
        typed.arguments.removeFirst();
    }
    return typed;
}

QString Launch::interpreter_path() const {
    const TypedCommand typed = typed_command();
    return host.isEmpty() ? find_program(typed.program, typed.assignments) : QString();
}

QStringList Launch::command() const {
    const auto [assignments, program, words] = typed_command();
    // A host looks for its interpreter from the home folder, before it enters the program's.
    const bool relative =
        !host.isEmpty() && program.contains('/') && !program.startsWith('/') && !program.startsWith("~/");
    return QStringList{relative ? "~/" + program : program} + words;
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
        for (const QString& assignment : typed_command().assignments) {
            words << "--env=" + assignment;
        }
    }
    return words + QStringList{"--"} + command();
}

}  // namespace graphstep
