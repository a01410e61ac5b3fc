#pragma once

#include <QWidget>

#include "views/session/session.h"

class QLabel;
class QLineEdit;
class QTreeWidget;
class QTreeWidgetItem;

namespace graphstep {

class BreakpointsPanel : public QWidget {
public:
    explicit BreakpointsPanel(Session& session);

    /// Readies the field for a new one.
    void start_typing();

private:
    void refresh();
    void apply_change(QTreeWidgetItem* item);
    void show_problem(const QString& problem);

    Session& session_;
    QLineEdit* field_;
    QLabel* problem_;
    QTreeWidget* list_;
};

}  // namespace graphstep
