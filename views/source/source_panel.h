#pragma once

#include <QWidget>

#include "views/session/session.h"

class QComboBox;
class QPlainTextEdit;

namespace graphstep {

/// The source around the selection's line, as it was at capture. A double click opens the editor.
class SourcePanel : public QWidget {
public:
    explicit SourcePanel(Session& session);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void list_frames(bool with_library);
    void show_frame();
    const Frame* chosen_frame() const;

    Session& session_;
    QComboBox* frames_;
    QPlainTextEdit* code_;
    int first_line_ = 0;
};

}  // namespace graphstep
