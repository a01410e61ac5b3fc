#pragma once

#include <QProcess>
#include <QStringDecoder>
#include <QTimer>

#include "views/run/launch.h"

namespace graphstep {

/// The `graphstep run` command. Destroying it ends the program and all that the program started.
class RunProcess : public QObject {
    Q_OBJECT

public:
    /// `launch` must have no problem.
    explicit RunProcess(const Launch& launch);
    ~RunProcess() override;

    bool stopping() const { return stopping_; }
    bool takes_input() const { return takes_input_; }
    void send(const QString& text);
    void end_input();
    /// Asks the program to end. The command kills one that is still there after ten seconds.
    void stop();
    /// The same, but has it killed after `grace_ms`.
    void kill(int grace_ms);

Q_SIGNALS:
    void printed(const QString& text);
    /// With how the command itself ended, which matters only if it left no account of the program.
    void ended(const QString& how);

private:
    QProcess process_;
    QStringDecoder decoder_{QStringDecoder::Utf8};
    QTimer insisting_;
    bool stopping_ = false;
    bool takes_input_ = true;
};

}  // namespace graphstep
