#pragma once

#include <QWidget>

#include "views/session/session.h"

namespace graphstep {

class GraphPanel;
class TablePanel;

/// The graph view of a CUDA graph dump, beside the selected node's facts and a count of the nodes by name.
class DumpPage : public QWidget {
public:
    DumpPage();
    ~DumpPage() override;

    Session& session() { return session_; }
    GraphPanel& graph() { return *graph_; }

private:
    void describe_selection();

    Session session_;
    GraphPanel* graph_;
    TablePanel* node_;
};

}  // namespace graphstep
