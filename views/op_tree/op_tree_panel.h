#pragma once

#include <QWidget>

#include <array>

#include "views/op_tree/op_tree_model.h"
#include "views/session/session.h"

class QLineEdit;
class QTreeView;

namespace graphstep {

class OpTreePanel : public QWidget {
public:
    explicit OpTreePanel(Session& session);
    void start_search();
    void add_button(QAction* action);
    void toggle_breakpoint(NodeId node);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;

private:
    void measure_columns();
    void fit_columns();
    QIcon mark_of(NodeId node) const;
    void offer_menu(QPoint position);
    void follow_selection();
    void find_next();

    Session& session_;
    OpTreeModel* model_;
    QTreeView* tree_;
    QLineEdit* search_;
    QIcon breakpoint_icon_;
    QIcon what_if_icon_;
    std::array<int, OpTreeModel::column_count> wanted_widths_{};
    bool following_ = false;
};

}  // namespace graphstep
