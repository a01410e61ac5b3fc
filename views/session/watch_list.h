#pragma once

#include <QObject>

#include "core/debugger/anchors.h"
#include "core/debugger/lineage.h"
#include "core/protocol/tensor_messages.h"
#include "views/session/document.h"

namespace graphstep {

/// A tensor that is followed through the replay, or an expression.
struct Watch {
    std::string name;
    /// If set, the watch is this and has no tensor.
    std::string expression;
    OperandAnchor anchor;
    std::string slice;

    /// These follow from the anchor. The node is `no_id` if the open capture has no such tensor.
    NodeId node = no_id;
    int operand = 0;
    TensorQuery pinned;
    Lifetime lifetime;

    bool is_lost() const { return expression.empty() && node == no_id; }
};

/// The watches of the open capture.
class WatchList : public QObject {
    Q_OBJECT

public:
    /// Starts with none.
    void set_document(DocumentPtr document);

    const std::vector<Watch>& entries() const { return entries_; }
    void pin(const std::string& name, NodeId node, int operand, const std::string& slice);
    /// Looks for its anchor, if it has one.
    void add(Watch watch);
    void remove(int index);

Q_SIGNALS:
    void changed();

private:
    void place(Watch& watch, NodeId node, int operand) const;

    DocumentPtr document_;
    std::vector<Watch> entries_;
};

}  // namespace graphstep
