#pragma once

#include <QFrame>

#include <functional>

class QLabel;
class QPushButton;

namespace graphstep {

/// Reports a problem without blocking the window, and may offer a way out.
class NoticeBar : public QFrame {
public:
    NoticeBar();
    void report(const QString& message, const QString& offer = {}, std::function<void()> accept = {});

private:
    QLabel* message_;
    QPushButton* offer_;
    std::function<void()> accept_;
};

}  // namespace graphstep
