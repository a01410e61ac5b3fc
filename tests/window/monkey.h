#pragma once

#include <QStringList>
#include <QTimer>

#include <random>

#include "views/window/main_window.h"

class QDialog;

namespace graphstep {

/// Uses the window at random, by its actions, the mouse and the keyboard. It never types in a dialog that
/// starts a program or reaches a host, and writes only in its folder.
class Monkey {
public:
    Monkey(MainWindow& window, unsigned seed, QStringList files, QString folder);

    /// Returns what it did.
    QString act();
    /// Closes all menus and dialogs.
    static void back_out();

private:
    int below(qsizetype count) { return static_cast<int>(random_() % count); }
    template <typename List>
    auto one_of(const List& list) {
        return list[below(std::ssize(list))];
    }
    QPoint point_in(const QWidget* widget);
    /// Null if there is none.
    QWidget* widget_in(QWidget* top);

    QString open_file();
    QString run_command();
    QString use_mouse(QWidget* top);
    QString use_keys(QWidget* top);
    QString answer_popup(QWidget* popup);
    QString answer_dialog(QDialog* dialog);

    MainWindow& window_;
    std::mt19937 random_;
    QStringList files_;
    QString folder_;
    /// Ends the menus and message boxes that run an event loop of their own.
    QTimer save_and_exit_;
};

}  // namespace graphstep
