#include "views/session/breakpoint_list.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "views/theme/widgets.h"

namespace graphstep {

namespace {

/// Where " if " begins, or the end.
std::size_t end_of_place(const std::string& text) {
    return std::min(text.rfind(" if "), text.size());
}

}  // namespace

void BreakpointList::set_document(DocumentPtr document) {
    document_ = std::move(document);
    entries_.clear();
    Q_EMIT changed();
}

std::vector<BreakpointList::Saved> BreakpointList::saved() const {
    const Anchors anchors(document_->capture, document_->outline);
    std::vector<Saved> all;
    for (const auto& [breakpoint, enabled, lost] : entries_) {
        Saved& one = all.emplace_back(lost.value_or(Saved{breakpoint.text}));
        one.enabled = enabled;
        const std::string_view place =
            trimmed(std::string_view(breakpoint.text).substr(0, end_of_place(breakpoint.text)));
        if (!lost && (place.starts_with("op ") || parse_integer(place))) {
            one.op = anchors.of_node(breakpoint.nodes.front());
        }
        for (const Frame& frame : document_->symbols().frames) {
            if (!one.line && frame.line == breakpoint.line &&
                std::ranges::count(breakpoint.files, frame.file) > 0) {
                one.line = anchors.of_line(frame);
            }
        }
    }
    return all;
}

void BreakpointList::restore(const Saved& saved) {
    const Anchors anchors(document_->capture, document_->outline);
    const std::string condition = saved.text.substr(end_of_place(saved.text));
    std::string text = saved.op || saved.line ? "" : saved.text;
    if (const NodeId node = saved.op ? anchors.find(*saved.op) : no_id; node != no_id) {
        text = fmt::format("op {}{}", document_->outline[node].first_op, condition);
    } else if (const Frame* line = saved.line ? anchors.find(*saved.line) : nullptr) {
        text = breakpoint_text(document_->symbols(), *line) + condition;
    }
    if (!set(text).isEmpty()) {
        entries_.push_back({{saved.text}, true, saved});
    }
    set_enabled(static_cast<int>(entries_.size()) - 1, saved.enabled);
}

std::vector<Breakpoint> BreakpointList::enabled() const {
    std::vector<Breakpoint> breakpoints;
    for (const Entry& entry : entries_) {
        if (entry.enabled && !entry.lost) {
            breakpoints.push_back(entry.breakpoint);
        }
    }
    return breakpoints;
}

QString BreakpointList::set(const std::string& text, std::optional<int> index) {
    try {
        Breakpoint parsed =
            parse_breakpoint(document_->symbols(), document_->run(), document_->outline, text);
        Entry& entry = index ? entries_.at(*index) : entries_.emplace_back();
        entry = {std::move(parsed), entry.enabled};
    } catch (const InputError& error) {
        return qt(error.what());
    }
    Q_EMIT changed();
    return {};
}

QString BreakpointList::toggle(const std::string& text) {
    if (std::erase_if(entries_, [&](const Entry& entry) {
            return !entry.lost && entry.breakpoint.text == text;
        }) == 0) {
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
