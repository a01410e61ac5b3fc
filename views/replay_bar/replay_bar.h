#pragma once

#include <QFrame>

#include "views/session/session.h"

class QComboBox;
class QLabel;
class QLineEdit;
class QSpinBox;

namespace graphstep {

class ReferenceChooser;

/// Chooses what is replayed and what it is compared with, and shows the what-ifs in force.
class ReplayBar : public QFrame {
public:
    explicit ReplayBar(Session& session);

    void choose_input_files();
    /// At its right end.
    void add_button(QAction* action);

private:
    QWidget* build_what_if_mark();
    void refresh();
    void list_inputs();
    void choose_inputs(int choice);
    void read_tolerance();
    void change(QWidget* field, const std::function<void(Scenario&)>& alter);
    /// Beside the field. An empty text takes the message away.
    void show_problem(QWidget* field, const QString& text);

    Session& session_;
    QComboBox* inputs_;
    QSpinBox* replay_;
    QSpinBox* replays_;
    /// Which of the program's replays the chosen one is, when there are several.
    QLabel* replay_name_;
    ReferenceChooser* reference_;
    QLineEdit* tolerance_;
    QLabel* problem_;
    QLabel* what_ifs_;
    QWidget* what_if_mark_;
};

}  // namespace graphstep
