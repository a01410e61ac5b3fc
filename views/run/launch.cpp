#include "views/run/launch.h"

#include <QDir>
#include <QRegularExpression>
#include <QSettings>
#include <QStandardPaths>

#include "core/base/error.h"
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
    visit("launch/output", launch.output);
    visit("launch/warm_ups", launch.warm_ups);
    visit("launch/retraces", launch.retraces);
    visit("launch/save_tensors", launch.save_tensors);
    visit("launch/emulate", launch.emulate);
}

void require_script(const QStringList& words, const QDir& folder) {
    static const QRegularExpression python(R"(\Apython[\d.]*\z)");
    if (words.isEmpty()) {
        throw InputError("there is nothing to run: name a script, or -m and a module");
    }
    const QString& first = words.front();
    if (python.match(first).hasMatch() && !folder.exists(first)) {
        throw InputError("the interpreter has a field of its own, so leave {} out here", first.toStdString());
    }
    if (first.endsWith(".py") && !first.startsWith('-') && !folder.exists(first)) {
        throw InputError("there is no {}", folder.filePath(first).toStdString());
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

}  // namespace

Launch Launch::last(const QString& python) {
    Launch launch{python, QDir::currentPath()};
    const QSettings stored;
    each_launch_setting(launch, [&]<typename Value>(const char* key, Value& value) {
        value = qvariant_cast<Value>(stored.value(key, value));
    });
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
    if (const auto checked = std::ranges::find(report.captures, Maker::module, &ReportedCapture::maker);
        checked != report.captures.end()) {
        launch.module = qt_line(checked->target);
    }
    return launch;
}

std::optional<Launch::Problem> Launch::problem() const {
    if (folder.isEmpty() || !QFileInfo(working_folder()).isDir()) {
        return Problem{Field::folder, folder.isEmpty() ? "Name the folder to run the program in."
                                                       : "There is no folder " + working_folder() + "."};
    }
    Field field = Field::variables;
    try {
        environment();
        field = Field::interpreter;
        if (interpreter_path().isEmpty()) {
            throw InputError("there is no program {}", interpreter.toStdString());
        }
        field = Field::arguments;
        require_script(split_shell_words(arguments), working_folder());
        field = Field::output;
        require_writable_folder(output_folder());
    } catch (const InputError& error) {
        return Problem{field, sentence(qt(error.what()))};
    }
    return std::nullopt;
}

QString Launch::working_folder() const {
    return QDir(with_home(folder)).absolutePath();
}

QString Launch::output_folder() const {
    return QDir::cleanPath(QDir(working_folder()).absoluteFilePath(with_home(output)));
}

QProcessEnvironment Launch::environment() const {
    static const QRegularExpression assignment(R"(\A[A-Za-z_]\w*=)");
    QProcessEnvironment all = QProcessEnvironment::systemEnvironment();
    // Python holds its output back when that goes to a pipe.
    all.insert("PYTHONUNBUFFERED", "1");
    for (const QString& word : split_shell_words(variables)) {
        if (!assignment.match(word).hasMatch()) {
            throw InputError("expected NAME=value, not {}", word.toStdString());
        }
        all.insert(word.section('=', 0, 0), with_home(word.section('=', 1)));
    }
    return all;
}

QString Launch::interpreter_path() const {
    const QString name = with_home(interpreter);
    return QStandardPaths::findExecutable(
        name.contains('/') ? QDir(working_folder()).absoluteFilePath(name) : name,
        environment().value("PATH").split(':', Qt::SkipEmptyParts));
}

QStringList Launch::command() const {
    return QStringList{with_home(interpreter)} + split_shell_words(arguments);
}

QStringList Launch::run_arguments() const {
    QStringList words{"run", "--output=" + output_folder(), QString("--warm-ups=%1").arg(warm_ups),
                      QString("--retraces=%1").arg(retraces)};
    if (!module.isEmpty()) {
        words.append("--module=" + module);
    }
    if (!save_tensors) {
        words.append("--no-tensors");
    }
    if (!emulate) {
        words.append("--no-emulation");
    }
    return words + QStringList{"--"} + command();
}

}  // namespace graphstep
