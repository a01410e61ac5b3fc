#pragma once

#include <QWidget>

#include "core/export/table.h"

class QLabel;
class QTreeView;

namespace graphstep {

/// A table under its title and notes. A click on a heading sorts it, and Ctrl+C copies it.
class TablePanel : public QWidget {
    Q_OBJECT

public:
    explicit TablePanel(const QString& name);

    void show_table(Table table);

Q_SIGNALS:
    /// By a double click or Enter.
    void row_chosen(const QString& first_cell, const QString& full_name);

private:
    class Model;

    QLabel* title_;
    QLabel* notes_;
    QTreeView* view_;
    Model* model_;
};

}  // namespace graphstep
