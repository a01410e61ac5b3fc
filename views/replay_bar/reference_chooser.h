#pragma once

#include <QComboBox>

#include "views/session/session.h"

namespace graphstep {

/// Chooses what everything is compared with: ops, values, First Mismatch and breakpoints on the error.
class ReferenceChooser : public QComboBox {
    Q_OBJECT

public:
    explicit ReferenceChooser(Session& session);

Q_SIGNALS:
    /// With the engine's objection, or with nothing.
    void answered(const QString& objection);

private:
    void refresh();
    void add(const QString& text, bool is_chosen, std::function<void()> choose);
    void add_runs();
    void add_files();
    void change(const std::function<void(Scenario&)>& alter);

    Session& session_;
    std::vector<std::function<void()>> choices_;
};

/// Asks for a capture file, and makes it the reference.
void choose_file_to_compare(Session& session, QWidget* parent);

}  // namespace graphstep
