#pragma once

#include <QWidget>

#include "views/session/session.h"

class QLabel;
class QPlainTextEdit;
class QTreeWidget;

namespace graphstep {

/// The source of the selected compiled kernel, beside the user's lines that it was made from.
class KernelPanel : public QWidget {
public:
    explicit KernelPanel(Session& session);

private:
    /// Null unless the selected op is one.
    const Operator* selected_kernel() const;
    void refresh();

    Session& session_;
    QLabel* title_;
    QTreeWidget* lines_;
    QPlainTextEdit* code_;
};

}  // namespace graphstep
