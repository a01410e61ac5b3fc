#pragma once

#include <QWidget>

#include <functional>

class QFileDialog;

namespace graphstep {

/// It starts in the folder of the last file that was chosen, and deletes itself.
QFileDialog* file_dialog(QWidget* parent, const QString& title, const QString& filter);

/// Asks for a file to write or, without a `suggested` name, for one to read. It does not block.
void choose_file(QWidget* parent, const QString& title, const QString& filter, const QString& suggested,
                 std::function<void(const QString&)> chosen);
/// One or more to read: files, or with an empty `filter` folders.
void choose_several(QWidget* parent, const QString& title, const QString& filter,
                    std::function<void(const QStringList&)> chosen);

}  // namespace graphstep
