#pragma once

namespace graphstep {

/// Ties the window to its .desktop file, and points Qt at the parts that an installation brings along.
/// It must be called before the application is made.
void prepare_desktop();

}  // namespace graphstep
