#pragma once

#include <QWidget>

#include "views/session/session.h"

class QFormLayout;
class QLabel;
class QSpinBox;
class QTreeView;

namespace graphstep {

class TaskTable;

/// What more streams could gain and why, with each task's slack.
class StreamsPanel : public QWidget {
public:
    explicit StreamsPanel(Session& session);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void refresh();

    Session& session_;
    /// Set when the panel is next seen, since the forecasts take a moment for a large graph.
    TaskViewPtr shown_;
    QLabel* summary_;
    QSpinBox* cap_;
    QFormLayout* facts_;
    TaskTable* tasks_;
    QTreeView* table_;
};

}  // namespace graphstep
