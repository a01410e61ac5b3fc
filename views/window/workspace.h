#pragma once

#include <QMainWindow>

#include "views/session/session.h"

class QPlainTextEdit;

namespace graphstep {

class GraphView;
class OpTreePanel;

/// The docked panels of an open capture.
class Workspace : public QMainWindow {
public:
    explicit Workspace(Session& session);

    void append_output(const QString& text);
    void clear_output();
    void start_search();
    void fit_graph();
    void show_problems();
    void show_diff();
    void reset_layout();
    const QList<QDockWidget*>& docks() const { return docks_; }

protected:
    void showEvent(QShowEvent* event) override;

private:
    QDockWidget* add_dock(const QString& title, QWidget* panel);
    void follow_document();

    Session& session_;
    QTabWidget* centre_;
    GraphView* graph_;
    OpTreePanel* op_tree_;
    QPlainTextEdit* output_;
    QList<QDockWidget*> docks_;
    QDockWidget* ops_dock_;
    QDockWidget* inspector_dock_;
    QDockWidget* timeline_dock_;
    QDockWidget* problems_dock_;
    QDockWidget* output_dock_;
    QDockWidget* source_dock_;
    bool laid_out_ = false;
};

}  // namespace graphstep
