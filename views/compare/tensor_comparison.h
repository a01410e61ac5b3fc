#pragma once

#include <QWidget>

#include "views/session/session.h"

class QLabel;
class QPushButton;

namespace graphstep {

class ValueView;

/// The inspected tensor beside the reference's or a held one, and their difference.
class TensorComparison : public QWidget {
public:
    explicit TensorComparison(Session& session);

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
    QPushButton* use_inputs_;
    ValueView* values_;
    std::optional<std::int64_t> worst_;
    /// At a mismatch, the first cells of the grid may well be equal.
    bool awaits_worst_ = false;
};

}  // namespace graphstep
