#pragma once

#include <QDialog>

#include "views/session/session.h"

namespace graphstep {

/// The interpreter, the modules to import for custom ops, and the editor. Accepting restarts a changed
/// engine.
class SettingsDialog : public QDialog {
public:
    SettingsDialog(Session& session, QWidget* parent);
};

}  // namespace graphstep
