#pragma once

#include <QTreeWidget>

#include "views/run/program_run.h"

namespace graphstep {

/// A run's compiled functions: how much of each ran in graphs, why not the rest, and the tree of its
/// recordings.
class CoverageTree : public QTreeWidget {
    Q_OBJECT

public:
    explicit CoverageTree(const ProgramRun& run);

Q_SIGNALS:
    void capture_chosen(int capture);
    void failed(const QString& message);

private:
    void refresh();
    void add_graphs(QTreeWidgetItem* holder, const std::vector<CoveredGraph>& graphs);
    void activate(const QTreeWidgetItem* item);

    const ProgramRun& run_;
    std::vector<FunctionCoverage> shown_;
};

}  // namespace graphstep
