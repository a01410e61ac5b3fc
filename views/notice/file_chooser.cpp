#include "views/notice/file_chooser.h"

#include <QFileDialog>

namespace graphstep {

void choose_file(QWidget* parent, const QString& title, const QString& filter, const QString& suggested,
                 std::function<void(const QString&)> chosen) {
    auto* dialog = new QFileDialog(parent, title, {}, filter);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    if (suggested.isEmpty()) {
        dialog->setFileMode(QFileDialog::ExistingFile);
    } else {
        dialog->setAcceptMode(QFileDialog::AcceptSave);
        dialog->setDefaultSuffix(QFileInfo(suggested).suffix());
        dialog->selectFile(suggested);
    }
    QObject::connect(dialog, &QFileDialog::fileSelected, parent, std::move(chosen));
    QObject::connect(dialog, &QFileDialog::filterSelected, dialog, [dialog](const QString& chosen_filter) {
        if (const QString suffix =
                chosen_filter.section("*.", 1).chopped(chosen_filter.contains("*.") ? 1 : 0);
            !suffix.isEmpty() && dialog->acceptMode() == QFileDialog::AcceptSave) {
            dialog->setDefaultSuffix(suffix);
        }
    });
    dialog->open();
}

}  // namespace graphstep
