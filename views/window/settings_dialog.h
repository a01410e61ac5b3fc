#pragma once

#include <QDialog>

#include "views/session/replay_engine.h"

namespace graphstep {

/// The interpreter, the modules to import for custom ops, and the editor. Accepting restarts a changed
/// engine.
class SettingsDialog : public QDialog {
public:
    SettingsDialog(ReplayEngine& engine, QWidget* parent);
};

}  // namespace graphstep
