#pragma once

#include <QComboBox>

#include "views/session/session.h"

namespace graphstep {

/// Chooses what the shown run is compared with: another of its capture's runs, or another file.
class ComparisonChooser : public QComboBox {
public:
    explicit ComparisonChooser(Session& session);

private:
    void refresh();

    Session& session_;
};

/// Asks for a capture file, and has the session compare with it.
void choose_file_to_compare(Session& session, QWidget* parent);

}  // namespace graphstep
