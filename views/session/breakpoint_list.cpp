#include "views/session/breakpoint_list.h"

#include "core/base/error.h"
#include "views/theme/widgets.h"

namespace graphstep {

void BreakpointList::set_document(DocumentPtr document, bool keep) {
    document_ = std::move(document);
    for (const Entry& entry : std::exchange(entries_, {})) {
        if (keep && document_ && set(entry.breakpoint.text).isEmpty()) {
            entries_.back().enabled = entry.enabled;
        }
    }
    Q_EMIT changed();
}

std::vector<Breakpoint> BreakpointList::enabled() const {
    std::vector<Breakpoint> breakpoints;
    for (const Entry& entry : entries_) {
        if (entry.enabled) {
            breakpoints.push_back(entry.breakpoint);
        }
    }
    return breakpoints;
}

QString BreakpointList::set(const std::string& text, std::optional<int> index) {
    try {
        Breakpoint parsed =
            parse_breakpoint(document_->symbols(), document_->run(), document_->outline, text);
        (index ? entries_.at(*index) : entries_.emplace_back()).breakpoint = std::move(parsed);
    } catch (const InputError& error) {
        return qt(error.what());
    }
    Q_EMIT changed();
    return {};
}

QString BreakpointList::toggle(const std::string& text) {
    if (std::erase_if(entries_, [&](const Entry& entry) { return entry.breakpoint.text == text; }) == 0) {
        return set(text);
    }
    Q_EMIT changed();
    return {};
}

void BreakpointList::set_enabled(int index, bool enabled) {
    entries_.at(index).enabled = enabled;
    Q_EMIT changed();
}

void BreakpointList::remove(int index) {
    entries_.erase(entries_.begin() + index);
    Q_EMIT changed();
}

void BreakpointList::clear() {
    entries_.clear();
    Q_EMIT changed();
}

bool BreakpointList::marks(NodeId node) const {
    return std::ranges::any_of(entries_, [&](const Entry& entry) {
        return entry.enabled && entry.breakpoint.has_place &&
               std::ranges::binary_search(entry.breakpoint.nodes, node);
    });
}

bool BreakpointList::marks(const std::string& file, int line) const {
    return std::ranges::any_of(entries_, [&](const Entry& entry) {
        return entry.enabled && entry.breakpoint.line == line &&
               std::ranges::count(entry.breakpoint.files, file) > 0;
    });
}

}  // namespace graphstep
