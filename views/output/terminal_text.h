#pragma once

#include <QStringList>

namespace graphstep {

/// Turns what is written for a terminal into plain lines. A carriage return, a backspace and erasing work
/// within the line, so a progress bar stays one line. Other escape codes are dropped.
class TerminalText {
public:
    static constexpr int most_lines = 5000;
    /// A longer line is broken.
    static constexpr int longest_line = 2000;

    /// A code may be split between two calls.
    void write(QStringView text);
    /// Those ended since the last call, or the last `most_lines` of them.
    QStringList take_lines() { return std::exchange(ended_, {}); }
    const QString& open_line() const { return line_; }

private:
    enum class State { text, escape, control_sequence, string };

    void put(QChar letter);
    void continue_code(QChar letter);
    void end_line();

    QStringList ended_;
    QString line_;
    qsizetype column_ = 0;
    State state_ = State::text;
    QChar last_parameter_;
};

}  // namespace graphstep
