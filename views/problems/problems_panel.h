#pragma once

#include <QWidget>

#include "views/session/session.h"

class QTextBrowser;
class QTreeWidget;
class QTreeWidgetItem;

namespace graphstep {

/// The findings, what became of the last capture's, and the submodules that are replayable.
class ProblemsPanel : public QWidget {
public:
    explicit ProblemsPanel(Session& session);

private:
    void list_findings();
    void list_replayable_parts();
    void choose(const QTreeWidgetItem* item);
    void follow_finding();
    void follow_link(const QUrl& link);
    void open_editor(const QTreeWidgetItem* item);

    Session& session_;
    QTreeWidget* list_;
    QTextBrowser* details_;
};

}  // namespace graphstep
