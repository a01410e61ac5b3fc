#pragma once

#include <QTimer>
#include <QWidget>

#include <cstdint>

class QComboBox;
class QLineEdit;
class QPlainTextEdit;

namespace graphstep {

/// The window's own messages, from `recent_log`.
class LogPanel : public QWidget {
public:
    LogPanel();

protected:
    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;

private:
    void show_new_entries();
    void show_afresh();

    QComboBox* level_;
    QLineEdit* filter_;
    QPlainTextEdit* text_;
    /// The log is polled, so that logging never waits for the window or floods its event queue.
    QTimer poll_;
    std::uint64_t cleared_up_to_ = 0;
    std::uint64_t shown_up_to_ = 0;
};

}  // namespace graphstep
