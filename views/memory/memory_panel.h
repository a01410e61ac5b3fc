#pragma once

#include <QWidget>

#include "views/session/session.h"

class QLabel;
class QTreeWidget;

namespace graphstep {

/// Live memory over the replay's time, and what is alive at its peak.
class MemoryPanel : public QWidget {
public:
    explicit MemoryPanel(Session& session);

private:
    void refresh();

    Session& session_;
    QLabel* peak_;
    QTreeWidget* alive_;
};

}  // namespace graphstep
