#pragma once

#include <QWidget>

#include "views/session/inspection.h"

class QComboBox;
class QSpinBox;

namespace graphstep {

/// Chooses the two axes that are shown, and the marked element's index along every axis.
class AxisBar : public QWidget {
public:
    explicit AxisBar(Inspection& inspection);

private:
    void list_axes();
    void show_index();
    void choose_axes(bool rows_changed);
    void choose_index();

    Inspection& inspection_;
    QComboBox* rows_;
    QComboBox* columns_;
    /// By axis. There may be more than the tensor needs.
    std::vector<QSpinBox*> indices_;
};

}  // namespace graphstep
