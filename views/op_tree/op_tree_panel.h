#pragma once

#include <QWidget>

#include "views/op_tree/op_tree_model.h"
#include "views/session/session.h"

class QLineEdit;
class QTreeView;

namespace graphstep {

class OpTreePanel : public QWidget {
public:
    explicit OpTreePanel(Session& session);
    void start_search();

private:
    void follow_selection();
    void find_next();

    Session& session_;
    OpTreeModel* model_;
    QTreeView* tree_;
    QLineEdit* search_;
    bool following_ = false;
};

}  // namespace graphstep
