#pragma once

#include <QWidget>

#include "views/session/session.h"

class QBoxLayout;
class QFrame;
class QLabel;
class QLineEdit;
class QPushButton;
class QToolBar;
class QTreeWidget;

namespace graphstep {

class ValueView;

/// The selection's tensors, with values from the replay.
class InspectorPanel : public QWidget {
public:
    explicit InspectorPanel(Session& session);

    /// For the window's actions on the inspected tensor.
    QToolBar* tools() const { return tools_; }
    ValueView* values() const { return values_; }
    void focus_slice();

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    QWidget* build_figures();
    void follow_operands();
    void follow_query();
    void follow_values();
    void follow_report();

    Session& session_;
    QFrame* report_frame_;
    QLabel* report_;
    QPushButton* offer_;
    QLabel* title_;
    QLabel* subtitle_;
    QTreeWidget* operand_list_;
    QLineEdit* slice_;
    QLabel* slice_problem_;
    QLabel* replay_position_;
    QPushButton* retry_;
    std::vector<QLabel*> figures_;
    ValueView* values_;
    QToolBar* tools_;
    QWidget* facts_;
    QBoxLayout* halves_ = nullptr;
};

}  // namespace graphstep
