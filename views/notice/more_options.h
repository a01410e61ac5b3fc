#pragma once

#include <QWidget>

class QFormLayout;
class QToolButton;

namespace graphstep {

/// The rows of a dialog that most users never need, under a button that shows them.
class MoreOptions : public QWidget {
public:
    MoreOptions();

    QFormLayout& form() const { return *form_; }
    void unfold();

private:
    QToolButton* button_;
    QFormLayout* form_;
};

}  // namespace graphstep
