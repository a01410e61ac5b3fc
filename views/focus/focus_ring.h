#pragma once

class QWidget;

namespace graphstep {

/// From now on, outlines whichever of the window's views has the focus. Fields and buttons show it
/// themselves.
void outline_focused_views(QWidget* window);

}  // namespace graphstep
