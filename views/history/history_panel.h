#pragma once

#include <QWidget>

#include "views/session/session.h"

class QLabel;
class QTreeWidget;

namespace graphstep {

/// Every write to one element. Choosing a row goes to its op, with the element marked in the view written.
class HistoryPanel : public QWidget {
public:
    explicit HistoryPanel(Session& session);

    void follow_inspected_element();

private:
    void fetch();
    void show_history();
    void go_to(int row);

    Session& session_;
    QLabel* title_;
    QTreeWidget* list_;
    /// Has no tensor until an element is followed.
    TensorQuery query_;
    std::vector<std::int64_t> index_;
    QString element_name_;
    ElementHistory history_;
};

}  // namespace graphstep
