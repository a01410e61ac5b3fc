#pragma once

#include <QWidget>

#include "core/analysis/tolerance.h"
#include "views/session/session.h"

class QLabel;
class QTreeWidget;

namespace graphstep {

class ErrorPlot;

/// Says whether values differ by rounding or for real: the replay against the model, or against another
/// capture.
class TolerancePanel : public QWidget {
    Q_OBJECT

public:
    explicit TolerancePanel(Session& session);

Q_SIGNALS:
    /// In a word or two.
    void summed_up(const QString& text);

private:
    void refresh();
    void show_values(const ValueComparison& values, const QString& subject);
    void show_message(const QString& message);
    void check_outputs();

    Session& session_;
    std::vector<OutputError> outputs_;
    QLabel* verdict_;
    QLabel* reason_;
    ErrorPlot* plot_;
    QTreeWidget* table_;
};

}  // namespace graphstep
