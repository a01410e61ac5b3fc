#pragma once

#include <QWidget>

#include "views/session/session.h"

class QComboBox;
class QHelpEvent;
class QPlainTextEdit;

namespace graphstep {

/// The source around the selection's line, as it was at capture. A double click opens the editor, and a
/// click on a line's number sets a breakpoint. Hovering over a variable shows its tensor.
class SourcePanel : public QWidget {
public:
    explicit SourcePanel(Session& session);

    /// The line that the text cursor is on.
    std::optional<Frame> cursor_line() const;
    void toggle_breakpoint(const Frame& line);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void list_frames(bool with_library);
    void show_frame();
    void mark_lines();
    bool show_variable(const QHelpEvent& hover);
    void open_editor(const Frame& line);
    const Frame* chosen_frame() const;

    Session& session_;
    QComboBox* frames_;
    QPlainTextEdit* code_;
    int first_line_ = 0;
};

}  // namespace graphstep
