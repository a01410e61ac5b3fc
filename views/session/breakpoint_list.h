#pragma once

#include <QObject>

#include "core/debugger/anchors.h"
#include "core/debugger/breakpoint.h"
#include "views/session/document.h"

namespace graphstep {

/// The breakpoints of the open capture.
class BreakpointList : public QObject {
    Q_OBJECT

public:
    /// An op's number or a line's means something else after an edit, so those have an anchor.
    struct Saved {
        std::string text;
        bool enabled = true;
        std::optional<NodeAnchor> op;
        std::optional<LineAnchor> line;
    };
    struct Entry {
        Breakpoint breakpoint;
        bool enabled = true;
        /// Set if it names nothing in this capture. The breakpoint then has only its text.
        std::optional<Saved> lost;
    };

    /// Starts with none.
    void set_document(DocumentPtr document);
    std::vector<Saved> saved() const;
    /// Adds one from another capture, with the numbers that its op or line has now.
    void restore(const Saved& saved);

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
