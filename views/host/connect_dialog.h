#pragma once

#include "views/session/replay_engine.h"

class QDialog;
class QWidget;

namespace graphstep {

/// Shows the host and the interpreter that the open capture names, and has the engine connect once the user
/// has agreed to them or to others.
QDialog* ask_to_connect(ReplayEngine& engine, const CheckOptions& options, QWidget* parent);

}  // namespace graphstep
