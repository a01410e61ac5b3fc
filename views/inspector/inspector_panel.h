#pragma once

#include <QWidget>

#include "views/inspector/cell_model.h"
#include "views/inspector/operands.h"
#include "views/session/session.h"

class QLabel;
class QLineEdit;
class QStackedWidget;
class QTableView;
class QTreeWidget;

namespace graphstep {

/// The selection's tensors, with values from the replay.
class InspectorPanel : public QWidget {
public:
    explicit InspectorPanel(Session& session);

private:
    QWidget* build_values();
    void follow_selection();
    void describe_selection();
    void query_values();
    void show_statistics(const TensorStatistics& statistics);
    void show_message(const QString& message, bool is_error = false);
    void show_current_cell();

    Session& session_;
    std::vector<Operand> operands_;
    TensorQuery query_;
    QLabel* title_;
    QLabel* subtitle_;
    QTreeWidget* operand_list_;
    QLineEdit* slice_;
    QStackedWidget* pages_;
    QLabel* message_;
    std::vector<QLabel*> figures_;
    CellModel* cells_;
    QTableView* grid_ = nullptr;
    QLabel* footer_ = nullptr;
};

}  // namespace graphstep
