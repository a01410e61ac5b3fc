#pragma once

#include <QObject>

#include "core/debugger/breakpoint.h"
#include "views/session/document.h"

namespace graphstep {

/// The breakpoints of the open capture.
class BreakpointList : public QObject {
    Q_OBJECT

public:
    struct Entry {
        Breakpoint breakpoint;
        bool enabled = true;
    };

    /// With `keep`, those that still name something in the new document stay.
    void set_document(DocumentPtr document, bool keep);

    const std::vector<Entry>& entries() const { return entries_; }
    std::vector<Breakpoint> enabled() const;
    /// Replaces the entry at `index`, or adds one. Returns what is wrong with the text, if anything.
    QString set(const std::string& text, std::optional<int> index = {});
    /// The same, but removes the breakpoint if it is there already.
    QString toggle(const std::string& text);
    void set_enabled(int index, bool enabled);
    void remove(int index);
    void clear();

    /// Whether an enabled breakpoint names this place.
    bool marks(NodeId node) const;
    bool marks(const std::string& file, int line) const;

Q_SIGNALS:
    void changed();

private:
    DocumentPtr document_;
    std::vector<Entry> entries_;
};

}  // namespace graphstep
