#pragma once

#include <QLabel>

#include "views/session/session.h"

namespace graphstep {

/// The inspected tensor's layout, with links to its aliases, its producer and its consumers, and from an op
/// to its partner in the other pass.
class TensorLinks : public QLabel {
public:
    explicit TensorLinks(Session& session);

private:
    void refresh();
    QString link(const QString& text, std::function<void()> action);
    QString op_link(OpId op, TensorId tensor, bool as_output);
    QString layout_line(const Operand& operand);
    QString flow_line(const Operand& operand);
    QString pass_line();

    Session& session_;
    /// By the number that a link has as its address.
    std::vector<std::function<void()>> actions_;
};

/// Goes to the one op that reads the inspected values next, or offers a menu if there are several.
void choose_consumer(Session& session, QWidget* parent);

}  // namespace graphstep
