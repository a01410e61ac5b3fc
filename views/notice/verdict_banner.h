#pragma once

#include <QFrame>

#include "views/session/session.h"

class QLabel;

namespace graphstep {

class IconLabel;

class VerdictBanner : public QFrame {
public:
    explicit VerdictBanner(Session& session);

    /// At the left, and only while the action is enabled.
    void add_button(QAction* action);
    /// The same, after the reason.
    void add_offer(QAction* action);

private:
    void refresh();

    Session& session_;
    IconLabel* icon_;
    QLabel* title_;
    QLabel* reason_;
    QLabel* made_up_;
    QLabel* emulated_;
    QLabel* rank_;
    QLabel* facts_;
};

}  // namespace graphstep
