#include "views/host/ssh_prompt.h"

#include <QDialog>
#include <QDialogButtonBox>
#include <QLineEdit>

#include <cstdio>

#include "views/theme/widgets.h"

namespace graphstep {

int answer_ssh_prompt(const QString& question) {
    // For "confirm" ssh wants only the status, and for "none" it closes the dialog itself.
    const QString kind = qEnvironmentVariable("SSH_ASKPASS_PROMPT");
    QDialog dialog;
    dialog.setWindowTitle("ssh – graphstep");
    dialog.setMinimumWidth(560);
    QLabel* text = paragraph();
    text->setText(question.trimmed());
    auto* answer = new QLineEdit;
    answer->setEchoMode(question.contains("(yes/no") || question.contains("'yes'") ? QLineEdit::Normal
                                                                                   : QLineEdit::Password);
    auto* buttons = new QDialogButtonBox(kind == "none" ? QDialogButtonBox::Close
                                                        : QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    QObject::connect(buttons, &QDialogButtonBox::accepted, &dialog, &QDialog::accept);
    QObject::connect(buttons, &QDialogButtonBox::rejected, &dialog, &QDialog::reject);
    QVBoxLayout* layout = column(&dialog, 16, 10);
    for (QWidget* part : std::initializer_list<QWidget*>{text, answer, buttons}) {
        layout->addWidget(part);
    }
    answer->setVisible(kind.isEmpty());
    answer->setFocus();
    return dialog.exec() == QDialog::Accepted && std::puts(answer->text().toLocal8Bit().constData()) >= 0
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}

}  // namespace graphstep
