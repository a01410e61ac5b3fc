#pragma once

#include <QFrame>

#include "views/session/session.h"

class QComboBox;
class QLabel;
class QLineEdit;
class QSpinBox;

namespace graphstep {

/// Chooses what is replayed and what it is compared with, and shows the what-ifs in force.
class ReplayBar : public QFrame {
public:
    explicit ReplayBar(Session& session);

    void choose_input_files();

private:
    QWidget* build_what_if_mark();
    void refresh();
    void list_inputs();
    void list_references();
    void choose_inputs(int choice);
    void choose_reference(int choice);
    void use_reference_file(const std::string& file);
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
    QComboBox* reference_;
    QLineEdit* tolerance_;
    QLabel* problem_;
    QLabel* what_ifs_;
    QWidget* what_if_mark_;
};

}  // namespace graphstep
