#include "views/run/coverage_tree.h"

#include <QHeaderView>

#include "core/base/text.h"
#include "core/report/coverage_report.h"
#include "views/focus/panel_cycle.h"
#include "views/source/editor.h"
#include "views/theme/item_views.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

enum CoverageColumn {
    coverage_name_column,
    coverage_place_column,
    coverage_count_column,
    coverage_text_column
};
/// A row with a file but no line stands for a capture.
constexpr int coverage_file_role = Qt::UserRole;
constexpr int coverage_line_role = Qt::UserRole + 1;

QTreeWidgetItem* add_coverage_row(QTreeWidgetItem* parent, const std::string& name, const Frame& place,
                                  const std::string& count, const std::string& text) {
    auto* item = new QTreeWidgetItem(
        parent, {qt_line(name), qt_line(place.line > 0 ? place.short_location() : place.file), qt(count),
                 qt_line(text)});
    item->setData(0, coverage_file_role, qt_path(place.file));
    item->setData(0, coverage_line_role, place.line);
    item->setToolTip(coverage_text_column, tooltip(qt(text)));
    set_text_color(item, coverage_place_column, &Colors::muted);
    item->setExpanded(true);
    return item;
}

}  // namespace

CoverageTree::CoverageTree(const ProgramRun& run) : run_(run) {
    setObjectName("coverage");
    setAccessibleName("Coverage of torch.compile");
    setHeaderLabels({"Compiled function", "Where", "Count", "Coverage"});
    header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    header()->setSectionResizeMode(coverage_text_column, QHeaderView::Stretch);
    setWordWrap(true);
    setAllColumnsShowFocus(true);
    setExpandsOnDoubleClick(false);
    mark_as_panel(this);
    connect(this, &QTreeWidget::itemActivated, this, &CoverageTree::activate);
    connect(header(), &QHeaderView::sectionResized, this, [this] { scheduleDelayedItemsLayout(); });
    connect(&run, &ProgramRun::replaced, this, &CoverageTree::refresh);
    connect(&run, &ProgramRun::report_changed, this, &CoverageTree::refresh);
    hide();
}

void CoverageTree::refresh() {
    setVisible(!run_.report().coverage.empty());
    if (std::exchange(shown_, run_.report().coverage) == run_.report().coverage) {
        return;
    }
    clear();
    for (const FunctionCoverage& function : shown_) {
        QTreeWidgetItem* item =
            add_coverage_row(invisibleRootItem(), function.name, {function.file, function.line},
                             count_text(function.calls, "call"), coverage_summary(function));
        for (const CoverageReason& reason : function.reasons) {
            add_coverage_row(item, reason_title(reason), {reason.file, reason.line},
                             count_text(reason.count, "time"), reason.message);
        }
        if (!function.graphs.empty()) {
            add_graphs(
                add_coverage_row(item, "Recordings", {}, count_text(std::ssize(function.graphs), "graph"),
                                 "Each is below the one that runs before it in a step."),
                function.graphs);
        }
    }
}

void CoverageTree::add_graphs(QTreeWidgetItem* holder, const std::vector<CoveredGraph>& graphs) {
    // A path that grows with each call would push the other columns out of view.
    constexpr int deepest = 12;
    const auto file_of = [&](int number) {
        const auto found = std::ranges::find(graphs, number, &CoveredGraph::graph);
        return found != graphs.end() && !found->file.empty() ? found->file : "another function's graph";
    };
    std::map<int, std::pair<QTreeWidgetItem*, int>> rows;
    for (const CoveredGraph& graph : graphs) {
        const auto [parent, depth] =
            rows.contains(graph.parent) ? rows.at(graph.parent) : std::pair(holder, 0);
        QTreeWidgetItem* item = add_coverage_row(
            parent, "Graph", {graph.file}, count_text(graph.replays, "replay"),
            fmt::format("{} in {}{}", count_text(graph.launches, "launch", "launches"), graph.name,
                        graph.parent != no_id && (parent == holder || depth == deepest)
                            ? ", after " + file_of(graph.parent)
                            : ""));
        rows[graph.graph] = depth < deepest ? std::pair(item, depth + 1) : std::pair(parent, depth);
    }
}

void CoverageTree::activate(const QTreeWidgetItem* item) {
    const Frame place{native_path(item->data(0, coverage_file_role).toString()),
                      item->data(0, coverage_line_role).toInt()};
    if (place.line > 0) {
        if (const QString error = open_in_editor(place); !error.isEmpty()) {
            Q_EMIT failed(error);
        }
    } else if (const int capture = place.file.empty() ? no_id : run_.index_of(run_.folder() / place.file);
               capture != no_id) {
        Q_EMIT capture_chosen(capture);
    }
}

}  // namespace graphstep
