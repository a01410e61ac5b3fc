#include "views/source/editor.h"

#include <QFileInfo>
#include <QProcess>
#include <QStandardPaths>

#include "views/session/settings.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

QStringList editor_command() {
    if (QStringList chosen = QProcess::splitCommand(settings::editor()); !chosen.isEmpty()) {
        return settings::editor().contains("{file}") ? chosen : chosen << "{file}";
    }
    QList<QStringList> known;
    for (const char* command : {"code -g {file}:{line}", "cursor -g {file}:{line}", "codium -g {file}:{line}",
                                "pycharm --line {line} {file}", "zed {file}:{line}", "subl {file}:{line}",
                                "kate -l {line} {file}", "gvim +{line} {file}", "emacs +{line} {file}",
                                "gnome-text-editor {file}", "gedit +{line} {file}"}) {
        if (const QStringList words = QProcess::splitCommand(QString(command));
            !QStandardPaths::findExecutable(words.front()).isEmpty()) {
            known.append(words);
        }
    }
    // $VISUAL often names a terminal editor, which cannot start from here, so it only chooses among these.
    const QString preferred =
        QFileInfo(qEnvironmentVariable("VISUAL", qEnvironmentVariable("EDITOR")).section(' ', 0, 0))
            .fileName();
    const auto match =
        std::ranges::find(known, preferred, [](const QStringList& words) { return words.front(); });
    return match != known.end() ? *match : known.value(0);
}

}  // namespace

QString open_in_editor(const Frame& frame) {
    const QFileInfo file(qt_path(frame.file));
    if (!file.isFile()) {
        return qt(frame.file) + " is not on this machine.";
    }
    QStringList words = editor_command();
    if (words.isEmpty()) {
        return "No editor was found. Name one in File ▸ Settings.";
    }
    // Filled in after splitting, and run without a shell, so a file's name stays one word.
    for (QString& word : words) {
        word.replace("{line}", QString::number(frame.line)).replace("{file}", file.absoluteFilePath());
    }
    return QProcess::startDetached(words.front(), words.mid(1))
               ? QString()
               : "The editor " + words.front() + " could not be started.";
}

}  // namespace graphstep
