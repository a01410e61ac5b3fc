#pragma once

#include <QList>
#include <QString>

namespace graphstep {

/// Something at the top level of a Python file that can be captured.
struct Definition {
    QString name;
    /// Otherwise it is a function that needs no arguments.
    bool is_module_class = false;
};

/// From the file's text alone, since importing it would run it. `make` comes first. Empty if it cannot be
/// read.
QList<Definition> definitions_in(const QString& path);

}  // namespace graphstep
