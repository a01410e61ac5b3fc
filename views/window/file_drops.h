#pragma once

#include <QWidget>

#include <functional>

namespace graphstep {

/// Takes the files that are dropped anywhere on the window, also on a text field or a list that would keep
/// them for itself.
void accept_dropped_files(QWidget& window, std::function<void(const QStringList&)> dropped);

}  // namespace graphstep
