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

protected:
    void showEvent(QShowEvent* event) override;

private:
    struct Watch {
        TensorQuery pinned;
        Lifetime lifetime;
        /// Where it was pinned.
        NodeId node = no_id;
        int operand = 0;
    };

    void refresh();
    void show_now(const Watch& watch, QTreeWidgetItem* item);
    void show_query(const TensorQuery& query, QTreeWidgetItem* item);
    void fetch_missing();
    void forget_answers();
    void go_to(QTreeWidgetItem* item);

    Session& session_;
    std::vector<Watch> watches_;
    /// Those in sight are kept, so a step that writes no watch costs nothing.
    std::map<TensorQuery, WatchedValue> answers_;
    std::vector<TensorQuery> needed_;
    std::vector<TensorQuery> requested_;
};

}  // namespace graphstep
