#pragma once

#include <QWidget>

#include "views/session/session.h"

namespace graphstep {

/// Live memory over the replay's time. A click selects the op at that time.
class MemoryPlot : public QWidget {
public:
    explicit MemoryPlot(Session& session);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;

private:
    QRect plot() const { return rect().adjusted(64, 12, -10, -24); }
    double total_ns() const;
    double x_of(OpId op) const;
    OpId op_at(int x) const;

    Session& session_;
};

}  // namespace graphstep
