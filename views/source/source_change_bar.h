#pragma once

#include <QDateTime>
#include <QFrame>
#include <QTimer>

#include "views/session/session.h"

class QLabel;

namespace graphstep {

/// Says when the user's files are no longer those that the capture was made from.
class SourceChangeBar : public QFrame {
public:
    explicit SourceChangeBar(Session& session);

    void add_button(QAction* action);
    void set_capture_in_front(bool is_in_front);

private:
    struct File {
        QDateTime modified;
        /// As it was when the capture was opened. The capture itself has only the lines near its ops.
        std::optional<QByteArray> text;
        bool has_changed = false;
    };

    void list_files();
    void check();

    Session& session_;
    QLabel* message_;
    std::map<std::string, File> files_;
    bool is_in_front_ = false;
    /// Editors replace a file to save it, which a file system watcher does not follow.
    QTimer poll_;
};

}  // namespace graphstep
