#pragma once

#include "views/session/session.h"

// What can be done with the inspected tensor, or the selected op.
namespace graphstep {

/// Asks for a slice and its new values, and makes the what-if. An `expression` is offered for the whole
/// slice.
void ask_for_what_if(Session& session, QWidget* parent, const QString& expression = {});
void undo_what_if(Session& session);
/// "op 3 (relu): [0, :] = 1.5"
QString edit_text(const Document& document, const Scenario& scenario, const Edit& edit);

/// Both have the engine write the file, and tell the outcome in the navigator's report.
void save_tensor(Session& session, const QString& path);
void export_op_script(Session& session, const QString& path);

}  // namespace graphstep
