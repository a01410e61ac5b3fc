#pragma once

#include <QWidget>

#include "views/session/session.h"

class QLabel;
class QTreeWidget;
class QTreeWidgetItem;

namespace graphstep {

/// Where one element's value comes from: a row for each op on the way back, with its operands' elements under
/// it. Choosing a row goes there, and activating an operand follows that one instead.
class ProvenancePanel : public QWidget {
public:
    explicit ProvenancePanel(Session& session);

    void follow_inspected_element();

private:
    /// The first `kept_steps` stay, and the answer comes after them.
    void follow(const ProvenanceRequest& request, std::size_t kept_steps);
    void forget();
    void show_steps();
    void go_to(const QTreeWidgetItem* item);
    void follow_operand(const QTreeWidgetItem* item);
    /// Calls `then` once the step's replay is the one that is shown.
    void show_replay_of(const ProvenanceStep& step, const std::function<void()>& then);

    Session& session_;
    QLabel* origin_;
    QTreeWidget* list_;
    Provenance provenance_;
    /// That of the walk. Going to a step in another kept replay changes the session's.
    Scenario scenario_;
    bool is_changing_scenario_ = false;
};

}  // namespace graphstep
