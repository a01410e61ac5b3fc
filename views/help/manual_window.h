#pragma once

#include <QDialog>

namespace graphstep {

/// The manual that was installed with the program.
class ManualWindow : public QDialog {
public:
    explicit ManualWindow(QWidget* parent);
};

}  // namespace graphstep
