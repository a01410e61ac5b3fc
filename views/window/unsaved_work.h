#pragma once

#include "views/window/file_saver.h"

namespace graphstep {

/// Asks before something is closed that no file holds.
class UnsavedWork : public QObject {
public:
    UnsavedWork(const WindowParts& parts, FileSaver& saver) : parts_(parts), saver_(saver) {}

    /// Calls `close` at once if nothing would be lost, and else once the user has saved it or given it up.
    /// With `quits`, a running program counts too.
    void confirm(std::function<void()> close, bool quits = false);

private:
    WindowParts parts_;
    FileSaver& saver_;
};

}  // namespace graphstep
