#pragma once

#include <QWidget>

#include "views/session/session.h"

class QLineEdit;

namespace graphstep {

class OutputView;

/// Evaluates the PyTorch expressions that the user types, on the tensors at the selection.
class ConsolePanel : public QWidget {
    Q_OBJECT

public:
    explicit ConsolePanel(Session& session);

Q_SIGNALS:
    void watch_requested(const QString& expression);

private:
    /// The one being typed, or else the last.
    QString expression() const;
    void evaluate();
    void add_breakpoint();
    void recall(int direction);

    Session& session_;
    OutputView* output_;
    QLineEdit* input_;
    QStringList history_;
    qsizetype recalled_ = 0;
};

}  // namespace graphstep
