#pragma once

#include <QTreeWidget>

#include <map>

#include "core/debugger/lineage.h"
#include "views/session/session.h"

namespace graphstep {

/// Pinned tensors. A watch's row follows the selection; the rows under it give the pinned position in each
/// replay.
class WatchesPanel : public QTreeWidget {
public:
    explicit WatchesPanel(Session& session);

    void pin_inspected();
    /// It is evaluated at each step, as the console would.
    void add_expression(const QString& expression);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void list_watches();
    void refresh();
    void show_now(const Watch& watch, QTreeWidgetItem* item);
    void show_query(const TensorQuery& query, QTreeWidgetItem* item);
    void fetch_missing();
    void evaluate_expressions();
    static void show_figures(QTreeWidgetItem* item, const std::optional<TensorStatistics>& statistics);
    void forget_answers();
    void go_to(QTreeWidgetItem* item);

    Session& session_;
    const std::vector<Watch>& watches_;
    /// Those in sight are kept, so a step that writes no watch costs nothing.
    std::map<TensorQuery, WatchedValue> answers_;
    std::vector<TensorQuery> needed_;
    std::vector<TensorQuery> requested_;
    /// What the expressions were last evaluated for: the replay, the op and the frame.
    std::optional<std::tuple<int, OpId, int>> evaluated_at_;
};

}  // namespace graphstep
