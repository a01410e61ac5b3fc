#include "views/notice/prompt_dialog.h"

#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QSettings>

#include "views/theme/widgets.h"

namespace graphstep {

PromptDialog::PromptDialog(const QString& title, const QString& explanation, const std::vector<Field>& fields,
                           QWidget* parent)
    : QDialog(parent) {
    setWindowTitle(title);
    setAttribute(Qt::WA_DeleteOnClose);
    setMinimumWidth(520);
    auto* form = new QFormLayout(this);
    QLabel* heading = paragraph("muted");
    heading->setText(explanation);
    form->addRow(heading);
    for (const Field& field : fields) {
        form->addRow(field.label, edits_.emplace_back(new QLineEdit(field.text)));
        form->addRow(problems_.emplace_back(paragraph("error")));
        edits_.back()->setObjectName("prompt_" + field.label.toLower());
        problems_.back()->setObjectName("prompt_problem_" + field.label.toLower());
        problems_.back()->hide();
        if (field.is_remembered) {
            const QString key = "prompts/" + title + " " + field.label;
            edits_.back()->setText(field.text.isEmpty() ? QSettings().value(key).toString() : field.text);
            edits_.back()->selectAll();
            connect(this, &QDialog::accepted, this,
                    [key, edit = edits_.back()] { QSettings().setValue(key, edit->text()); });
        }
    }
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    form->addRow(buttons);
    edits_.back()->setFocus();
    fit_height();
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    connect(buttons, &QDialogButtonBox::accepted, this, [this] {
        QStringList texts;
        std::ranges::transform(edits_, std::back_inserter(texts), &QLineEdit::text);
        if (!std::exchange(submitted_, true)) {
            on_submit(texts);
        }
    });
}

void PromptDialog::finish(const QString& problem, int field) {
    submitted_ = false;
    if (problem.isEmpty()) {
        accept();
        return;
    }
    std::ranges::for_each(problems_, &QWidget::hide);
    problems_.at(field)->setText(sentence(problem));
    problems_.at(field)->show();
    edits_.at(field)->setFocus();
    fit_height();
}

// Qt's own guess wraps the text at a narrower width, and leaves a gap.
void PromptDialog::fit_height() {
    ensurePolished();
    const int fitted_width = isVisible() ? width() : minimumWidth();
    resize(fitted_width, layout()->totalHeightForWidth(fitted_width));
}

}  // namespace graphstep
