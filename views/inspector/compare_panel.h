#pragma once

#include <QWidget>

#include "views/session/session.h"

class QLabel;
class QPushButton;

namespace graphstep {

class ValueView;

/// The inspected tensor in the reference, in the replay, and their difference.
class ComparePanel : public QWidget {
public:
    explicit ComparePanel(Session& session);

    ValueView* values() const { return values_; }
    void go_to_worst();

protected:
    void showEvent(QShowEvent* event) override;

private:
    void refresh();
    void fetch(Side side, const std::function<void(const ShownValues&)>& then);
    void show_verdict(const QString& text, const char* role);
    void show_agreement(const ShownValues& reference, const ShownValues& difference);

    Session& session_;
    QLabel* verdict_;
    QPushButton* worst_button_;
    ValueView* values_;
    std::optional<std::int64_t> worst_;
    /// At a mismatch, the first cells of the grid may well be equal.
    bool awaits_worst_ = false;
};

}  // namespace graphstep
