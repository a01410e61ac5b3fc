#include "views/console/console_panel.h"

#include <QLineEdit>
#include <QPushButton>

#include "views/inspector/tensor_commands.h"
#include "views/keys/view_keys.h"
#include "views/output/output_view.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {

ConsolePanel::ConsolePanel(Session& session)
    : session_(session),
      output_(
          new OutputView("console_output",
                         "Type a PyTorch expression. It may use the function's variables, self.weight, the "
                         "model's weights and inputs by name, and the op's result and arguments.")),
      input_(line_edit("console_input", {}, "result.abs().max()")) {
    input_->setFont(code_font());
    input_->setAccessibleName("Expression");
    QHBoxLayout* bottom = row(nullptr, 4, 4);
    bottom->addWidget(input_, 1);
    const auto add_button = [&](const char* name, const QString& text, const QString& tip,
                                std::function<void()> action) {
        auto* button = new QPushButton(text);
        button->setObjectName(name);
        button->setToolTip(tip);
        bottom->addWidget(button);
        connect(button, &QPushButton::clicked, this, [this, action = std::move(action)] {
            session_.node() != no_id && !expression().isEmpty() ? action() : input_->setFocus();
        });
    };
    add_button("console_watch", "Watch", "Evaluate it at every step",
               [this] { Q_EMIT watch_requested(expression()); });
    add_button("console_break", "Break If", "Stop at any op where it is true", [this] { add_breakpoint(); });
    add_button("console_what_if", "What If", "Overwrite the inspected tensor with it", [this] {
        if (session_.inspection().operand() != nullptr) {
            ask_for_what_if(session_, window(), expression());
        }
    });
    QVBoxLayout* layout = column(this, 0, 0);
    layout->addWidget(output_, 1);
    layout->addLayout(bottom);
    setFocusProxy(input_);

    auto* keys = new ViewKeys(input_, "Console");
    keys->add({Qt::Key_Up}, "Recall the previous expression", [this] { recall(-1); });
    keys->add({Qt::Key_Down}, "Recall the next expression", [this] { recall(1); });
    connect(input_, &QLineEdit::returnPressed, this, &ConsolePanel::evaluate);
    connect(&session, &Session::document_changed, output_, &OutputView::clear_text);
}

QString ConsolePanel::expression() const {
    return input_->text().trimmed().isEmpty() ? history_.value(history_.size() - 1)
                                              : input_->text().trimmed();
}

void ConsolePanel::recall(int direction) {
    recalled_ = std::clamp<qsizetype>(recalled_ + direction, 0, history_.size());
    input_->setText(history_.value(recalled_));
}

void ConsolePanel::evaluate() {
    const QString typed = input_->text().trimmed();
    if (typed.isEmpty() || session_.node() == no_id) {
        return;
    }
    history_.removeAll(typed);
    history_.append(typed);
    recalled_ = history_.size();
    input_->clear();
    // A request replaces the one before it from the same object, and none of these may be lost.
    auto* asker = new QObject(this);
    session_.playback().request(
        EvaluateRequest{{typed.toStdString()}, session_.playback().replay(), session_.op(), session_.frame()},
        asker,
        [this, asker, prompt = QString("op %1> %2\n").arg(session_.op()).arg(typed)](const auto& answer) {
            output_->append_text(
                prompt +
                qt(answer.result.empty() ? "Not computed: " + answer.error : answer.result.front().text) +
                "\n");
            asker->deleteLater();
        });
}

void ConsolePanel::add_breakpoint() {
    const QString problem = session_.breakpoints().set("if " + expression().toStdString());
    output_->append_text(problem.isEmpty() ? "Continue (F5) now stops where " + expression() + " is true.\n"
                                           : "No breakpoint was set: " + problem + ".\n");
}

}  // namespace graphstep
