#pragma once

#include <QWidget>

#include "views/session/session.h"

class QSplitter;
class QTabBar;

namespace graphstep {

class TensorComparison;

/// The capture against its reference: the ops, the error of each, and the inspected tensor. A large panel
/// shows all three, and a small one each in turn.
class ComparePanel : public QWidget {
public:
    enum class Part { ops, errors, tensor };

    explicit ComparePanel(Session& session);

    void show_part(Part part);
    TensorComparison& tensor() const { return *tensor_; }

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    void arrange();

    Session& session_;
    QTabBar* tabs_;
    QSplitter* whole_run_;
    TensorComparison* tensor_;
};

}  // namespace graphstep
