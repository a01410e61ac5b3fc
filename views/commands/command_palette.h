#pragma once

#include <QFrame>

#include "views/keys/command_list.h"

class QLineEdit;
class QTreeWidget;
class QTreeWidgetItem;

namespace graphstep {

/// Finds a command by a few of its letters, and runs it. It offers the menus, and the keys of the view that
/// has the focus.
class CommandPalette : public QFrame {
public:
    /// It shows itself, and is deleted when it closes.
    explicit CommandPalette(QWidget* window);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void list_matches();
    void run(const QTreeWidgetItem* item);

    std::vector<Command> commands_;
    QLineEdit* search_;
    QTreeWidget* list_;
};

}  // namespace graphstep
