#include "views/output/terminal_text.h"

namespace graphstep {

void TerminalText::write(QStringView text) {
    for (const QChar letter : text) {
        // A newline also ends a code, so that stray bytes cannot swallow all that follows.
        if (letter == '\n') {
            state_ = State::text;
            end_line();
        } else if (letter == '\x1b') {
            state_ = State::escape;
        } else if (state_ != State::text) {
            continue_code(letter);
        } else if (letter == '\r') {
            column_ = 0;
        } else if (letter == '\b') {
            column_ = std::max<qsizetype>(column_ - 1, 0);
        } else if (letter == '\t' || letter.category() != QChar::Other_Control) {
            put(letter);
        }
    }
}

void TerminalText::put(QChar letter) {
    if (column_ >= longest_line && !letter.isLowSurrogate()) {
        end_line();
    }
    if (column_ >= line_.size()) {
        line_.resize(column_ + 1, ' ');
    }
    line_[column_++] = letter;
}

void TerminalText::continue_code(QChar letter) {
    if (state_ == State::escape) {
        last_parameter_ = '0';
        state_ = letter == '['   ? State::control_sequence
                 : letter == ']' ? State::string
                 : letter < '0'  ? State::escape
                                 : State::text;
    } else if (state_ == State::string) {
        state_ = letter == '\a' ? State::text : State::string;
    } else if (letter < '@') {
        last_parameter_ = letter;
    } else {
        state_ = State::text;
        if (letter == 'K' && last_parameter_ != '1') {
            line_.truncate(last_parameter_ == '2' ? 0 : column_);
        } else if (letter == 'G') {
            column_ = 0;
        }
    }
}

void TerminalText::end_line() {
    ended_.append(std::exchange(line_, {}));
    column_ = 0;
    if (ended_.size() > most_lines) {
        ended_.removeFirst();
    }
}

}  // namespace graphstep
