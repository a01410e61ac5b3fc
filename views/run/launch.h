#pragma once

#include <QProcessEnvironment>

#include <optional>

#include "core/io/run_report.h"

namespace graphstep {

/// What to give `graphstep run`, as the user typed it.
struct Launch {
    enum class Field { interpreter, folder, arguments, variables, output };
    struct Problem {
        Field field;
        QString text;
    };

    /// The last one that was remembered, or else one for `python` in the current folder.
    static Launch last(const QString& python);
    /// As far as a report tells. `output` is the folder that it lies in.
    static Launch of_report(const RunReport& report, const QString& output);
    void remember() const;

    /// The first reason why it cannot start. The functions below need there to be none.
    std::optional<Problem> problem() const;
    QString working_folder() const;
    QString output_folder() const;
    QProcessEnvironment environment() const;
    /// Empty if there is no such program.
    QString interpreter_path() const;
    /// The interpreter and its arguments.
    QStringList command() const;
    /// All that follows `graphstep`.
    QStringList run_arguments() const;

    QString interpreter;
    QString folder;
    QString arguments;
    /// NAME=value, quoted as the arguments are.
    QString variables;
    QString module;
    /// Relative to `folder`.
    QString output = "graphstep-run";
    int warm_ups = CheckOptions().warm_ups;
    int retraces = CheckOptions().retraces;
    bool save_tensors = true;
    bool emulate = true;
};

}  // namespace graphstep
