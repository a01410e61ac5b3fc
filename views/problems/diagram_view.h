#pragma once

#include <QWidget>

#include "core/trace/finding.h"

namespace graphstep {

/// Draws a race on its streams' lanes, and a fault in a tensor's lifetime on a map of addresses over time.
/// Both axes show order, and are not to scale.
class DiagramView : public QWidget {
    Q_OBJECT

public:
    DiagramView();

    /// A finding without a diagram, or none, leaves it empty.
    void set_finding(const Finding* finding);
    bool is_empty() const { return diagram_.accesses.empty(); }
    /// What it shows, in words.
    QString description() const;

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    double race_height() const;
    void paint_race(QPainter& painter, const QRectF& room) const;
    void paint_map(QPainter& painter, const QRectF& room) const;

    FindingDiagram diagram_;
};

}  // namespace graphstep
