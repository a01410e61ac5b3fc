#pragma once

#include <QWidget>

#include "views/session/session.h"

class QComboBox;
class QCheckBox;
class QLabel;
class QLineEdit;

namespace graphstep {

class GraphView;

/// The graph, with its search and its choices of colour and highlight.
class GraphPanel : public QWidget {
public:
    explicit GraphPanel(Session& session);

    GraphView* view() const { return view_; }
    void start_search();
    /// Searches, and goes to the next match.
    void find(const QString& text);

private:
    void apply_style();
    void search();
    void go_to_next_match();

    Session& session_;
    GraphView* view_;
    QLineEdit* search_;
    QComboBox* coloring_;
    QComboBox* highlight_;
    QCheckBox* shapes_;
    QLabel* legend_;
    /// Nodes of the graph's outline, in order.
    std::vector<NodeId> matches_;
};

}  // namespace graphstep
