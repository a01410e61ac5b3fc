#include "views/notice/file_chooser.h"

#include <QAbstractItemView>
#include <QFileDialog>
#include <QSettings>

namespace graphstep {

QFileDialog* file_dialog(QWidget* parent, const QString& title, const QString& filter) {
    auto* dialog = new QFileDialog(parent, title, QSettings().value("last_folder").toString(), filter);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    QObject::connect(dialog, &QFileDialog::filesSelected, dialog, [](const QStringList& paths) {
        QSettings().setValue("last_folder", QFileInfo(paths.value(0)).path());
    });
    return dialog;
}

void choose_file(QWidget* parent, const QString& title, const QString& filter, const QString& suggested,
                 std::function<void(const QString&)> chosen) {
    QFileDialog* dialog = file_dialog(parent, title, filter);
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

void choose_several(QWidget* parent, const QString& title, const QString& filter,
                    std::function<void(const QStringList&)> chosen) {
    QFileDialog* dialog = file_dialog(parent, title, filter);
    dialog->setFileMode(filter.isEmpty() ? QFileDialog::Directory : QFileDialog::ExistingFiles);
    if (filter.isEmpty()) {
        // The desktops' own dialogs take a single folder.
        dialog->setOption(QFileDialog::DontUseNativeDialog);
        for (const char* name : {"listView", "treeView"}) {
            if (auto* view = dialog->findChild<QAbstractItemView*>(name)) {
                view->setSelectionMode(QAbstractItemView::ExtendedSelection);
            }
        }
    }
    QObject::connect(dialog, &QFileDialog::filesSelected, parent, std::move(chosen));
    dialog->open();
}

}  // namespace graphstep
