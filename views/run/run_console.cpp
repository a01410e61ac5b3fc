#include "views/run/run_console.h"

#include <QLineEdit>
#include <QPushButton>

#include "views/focus/panel_cycle.h"
#include "views/keys/view_keys.h"
#include "views/output/output_view.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {

RunConsole::RunConsole(ProgramRun& run) : run_(run), input_(line_edit("program_input", {}, {})) {
    auto* output = new OutputView("program_output", "What the program prints appears here.");
    input_->setFont(code_font());
    mark_as_panel(output);
    mark_as_panel(input_);
    auto* keys = new ViewKeys(input_, "A program's input");
    keys->add({Qt::Key_Up}, "Recall the line before", [this] { recall(-1); });
    keys->add({Qt::Key_Down}, "Recall the line after", [this] { recall(1); });
    keys->add({Qt::CTRL | Qt::Key_D}, "Send end-of-file",
              [this] { input_->text().isEmpty() ? run_.end_input() : input_->del(); });
    QLabel* label = plain_label("&Input");
    label->setBuddy(input_);
    auto* end = new QPushButton("End Input");
    end->setToolTip("Send end-of-file  Ctrl+D");
    auto* input_row = new QWidget;
    QHBoxLayout* parts = row(input_row, 6, 8);
    parts->addWidget(label);
    parts->addWidget(input_, 1);
    parts->addWidget(end);
    QVBoxLayout* layout = column(this, 0, 0);
    layout->addWidget(output, 1);
    layout->addWidget(input_row);

    connect(input_, &QLineEdit::returnPressed, this, &RunConsole::submit);
    connect(end, &QPushButton::clicked, &run, &ProgramRun::end_input);
    connect(&run, &ProgramRun::printed, output, &OutputView::append_text);
    connect(&run, &ProgramRun::replaced, output, &OutputView::clear_text);
    connect(&run, &ProgramRun::state_changed, this, [this, input_row] {
        input_row->setEnabled(run_.takes_input());
        input_->setPlaceholderText(run_.takes_input() ? "A line for input() or pdb"
                                   : run_.running()   ? "The input has been ended"
                                                      : "");
    });
}

void RunConsole::submit() {
    const QString line = input_->text();
    run_.send_line(line);
    if (!line.isEmpty()) {
        history_.removeAll(line);
        history_.append(line);
    }
    recalled_ = history_.size();
    input_->clear();
}

void RunConsole::recall(int direction) {
    recalled_ = std::clamp<qsizetype>(recalled_ + direction, 0, history_.size());
    input_->setText(history_.value(recalled_));
}

}  // namespace graphstep
