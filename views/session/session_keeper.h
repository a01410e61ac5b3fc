#pragma once

#include <QTimer>

#include "views/session/session.h"

namespace graphstep {

/// Keeps the selection, breakpoints, watches and what-ifs in the settings, for each target or program's
/// graph, and puts them back on their ops when that is opened or captured again.
class SessionKeeper : public QObject {
public:
    explicit SessionKeeper(Session& session);
    ~SessionKeeper() override;

    struct WhatIf {
        OperandAnchor anchor;
        /// Its position, tensor and op are those of the capture that it was made in.
        Edit edit;
    };
    /// What needs an engine or a finished call, and is kept until there is one.
    struct Waiting {
        std::optional<OperandAnchor> selection;
        std::vector<WhatIf> what_ifs;
        InputChoice inputs;
        int replays = 1;
    };

private:
    void save();
    void restore();
    /// These add what no longer fits to `lost`.
    void restore_selection(QStringList& lost);
    void restore_what_ifs(QStringList& lost);

    Session& session_;
    /// Empty while nothing is open.
    QString key_;
    Waiting waiting_;
    /// Where the capture opened by itself, which is not worth keeping.
    NodeId first_node_ = no_id;
    QTimer pause_;
};

}  // namespace graphstep
