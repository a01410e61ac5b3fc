#pragma once

#include <QProcessEnvironment>
#include <QVariantMap>

#include <optional>

#include "core/protocol/host.h"
#include "core/run/run_report.h"

namespace graphstep {

/// What to give `graphstep run`, as the user typed it.
struct Launch {
    enum class Field { interpreter, folder, arguments, variables, keep_replays, output, host };
    struct Problem {
        Field field;
        QString text;
    };

    /// The last one that was remembered, or else one for `python` in the current folder. A `given` host takes
    /// the place of its own.
    static Launch last(const QString& python, const Host& given = {});
    /// As far as a report tells. `output` is the folder that it lies in.
    static Launch of_report(const RunReport& report, const QString& output);
    void remember() const;
    static Launch of_fields(const QVariantMap& fields);
    QVariantMap fields() const;

    /// The first reason why it cannot start. The functions below need there to be none.
    std::optional<Problem> problem() const;
    /// With the Python that has graphstep: the interpreter, or the one beside a launcher.
    Host remote_host() const;
    /// On this machine.
    QString working_folder() const;
    QString output_folder() const;
    QProcessEnvironment environment() const;
    /// Empty if there is no such program on this machine.
    QString interpreter_path() const;
    /// The interpreter and its arguments.
    QStringList command() const;
    /// All that follows `graphstep`.
    QStringList run_arguments() const;

    QString interpreter;
    QString folder;
    /// The command as it would be typed, or only what follows the interpreter.
    QString arguments;
    /// NAME=value, quoted as the arguments are.
    QString variables;
    QString module;
    QString function;
    /// On this machine, relative to `working_folder`.
    QString output = "graphstep-run";
    int warm_ups = CheckOptions().warm_ups;
    int retraces = CheckOptions().retraces;
    bool save_tensors = true;
    bool emulate = true;
    int world_size = 1;
    int rank = 0;
    /// If there is one, `interpreter` and `folder` are its own.
    QString host;
    /// As `--keep-replays` takes it.
    QString keep_replays;

private:
    /// `arguments`, taken apart.
    struct TypedCommand {
        QStringList assignments;
        QString program;
        QStringList arguments;
    };

    TypedCommand typed_command() const;
    QStringList assignments() const;
    QString find_program(const QString& name, const QStringList& assignments) const;
};

}  // namespace graphstep
