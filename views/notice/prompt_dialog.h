#pragma once

#include <QDialog>

#include <functional>

class QLabel;
class QLineEdit;

namespace graphstep {

/// Asks for a few lines of text, and stays open with a message beside the one that is wrong.
class PromptDialog : public QDialog {
public:
    struct Field {
        QString label;
        QString text;
        /// Without a text, it then begins with the last that was accepted.
        bool is_remembered = false;
    };

    /// The last field has the focus.
    PromptDialog(const QString& title, const QString& explanation, const std::vector<Field>& fields,
                 QWidget* parent);

    /// Must lead to `finish`, at once or later.
    std::function<void(const QStringList&)> on_submit;
    /// Closes the dialog if there is no problem.
    void finish(const QString& problem, int field = 0);

private:
    void fit_height();

    std::vector<QLineEdit*> edits_;
    std::vector<QLabel*> problems_;
    bool submitted_ = false;
};

}  // namespace graphstep
