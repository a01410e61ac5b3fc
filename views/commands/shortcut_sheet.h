#pragma once

#include <QDialog>

#include "views/keys/command_list.h"

class QLabel;
class QLineEdit;
class QTreeWidget;

namespace graphstep {

/// Lists the keys of the window and of its views, and changes the window's.
class ShortcutSheet : public QDialog {
public:
    explicit ShortcutSheet(QWidget* window);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    QLayout* build_buttons();
    void list_commands();
    void follow_choice();
    /// Null unless the current row's keys can be changed.
    const Command* chosen() const;
    void listen_for_keys();
    void bind(const QKeySequence& keys);
    void tell(const QString& text, const char* role);

    std::vector<Command> commands_;
    QLineEdit* search_;
    QTreeWidget* list_;
    QLabel* status_;
    QPushButton* change_ = nullptr;
    QPushButton* remove_ = nullptr;
    /// The next key that is pressed in the list becomes the shortcut.
    bool listening_ = false;
};

}  // namespace graphstep
