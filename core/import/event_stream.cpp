#include "core/import/event_stream.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "core/import/json_window.h"

namespace graphstep {
namespace {

/// Small enough to stay in the processor's cache with its index.
constexpr std::size_t batch_bytes = 1 << 16;
constexpr std::array<std::string_view, 11> header_fields{"schemaVersion",
                                                         "deviceProperties",
                                                         "distributedInfo",
                                                         "cuda_runtime_version",
                                                         "cuda_driver_version",
                                                         "hip_runtime_version",
                                                         "baseTimeNanoseconds",
                                                         "otherData",
                                                         "framework",
                                                         "torch_version",
                                                         "host_name"};

/// The end of the last object that a comma and another object follow, or 0. It may lie inside an event.
std::size_t likely_event_end(std::string_view text) {
    for (std::size_t open = text.rfind('{'); open != std::string_view::npos && open > 1;
         open = text.rfind('{', open - 1)) {
        const std::size_t comma = text.find_last_not_of(" \t\r\n", open - 1);
        if (comma != std::string_view::npos && comma > 0 && text[comma] == ',') {
            const std::size_t close = text.find_last_not_of(" \t\r\n", comma - 1);
            if (close != std::string_view::npos && text[close] == '}') {
                return close + 1;
            }
        }
    }
    return 0;
}

class EventStream {
public:
    EventStream(TextSource& source, const ImportProgress& progress,
                const std::function<void(const TraceEvent&)>& take)
        : source_(source), window_(source, progress), take_(take) {}

    TraceHeader read() && {
        const bool is_bare = window_.peek() == '[';
        const bool closed = is_bare ? read_array() : read_object();
        if (closed && window_.peek()) {
            window_.fail("more follows the end of the trace");
        }
        // The format lets a bare array go without its bracket.
        if (source_.cut_short() || (!closed && (!is_bare || window_.peek()))) {
            header_.cut_at = window_.place(window_.ahead(0).size());
        }
        if (!has_events_) {
            window_.fail(closed ? "this JSON is no trace, since it has no \"traceEvents\" list"
                                : "the file ends before any \"traceEvents\"");
        }
        return std::move(header_);
    }

    TraceHeader read_as_far_as(std::string_view field) && {
        last_wanted_ = field;
        if (window_.peek() == '{') {
            read_object();
        }
        return std::move(header_);
    }

private:
    [[noreturn]] void expected(std::string_view what) {
        constexpr std::size_t quoted = 20;
        const std::string_view found = window_.ahead(quoted).substr(0, quoted);
        window_.fail("expected " + std::string(what) + ", found " +
                     std::string(found.substr(0, found.find_first_of("\r\n"))));
    }

    /// Passes any commas. False at the closing bracket, which it passes too, and at the end of the file.
    bool has_more(char closing, bool needs_comma, bool& closed) {
        for (; window_.peek() == ','; needs_comma = false) {
            window_.advance(1);
        }
        closed = window_.peek() == closing;
        window_.advance(closed ? 1 : 0);
        if (!closed && window_.peek() && needs_comma) {
            expected(std::string("a comma or ") + closing);
        }
        return !closed && window_.peek();
    }

    /// These return false if the file ends first.
    bool read_object() {
        window_.advance(1);
        bool closed = false;
        for (bool first = true; has_more('}', !first, closed); first = false) {
            if (window_.peek() != '"') {
                expected("a field's name");
            }
            const std::optional<std::size_t> length = window_.measure_value();
            if (!length) {
                return false;
            }
            const std::string key(window_.ahead(0).substr(1, *length - 2));
            window_.advance(*length);
            if (window_.peek().value_or(':') != ':') {
                expected("a colon");
            }
            window_.advance(window_.peek() ? 1 : 0);
            if (!window_.peek() || !read_field(key)) {
                return false;
            }
        }
        return closed;
    }

    bool read_field(const std::string& key) {
        if (key == "traceEvents") {
            if (window_.peek() != '[') {
                expected("a list of events");
            }
            return !header_.fields.contains(last_wanted_) && read_array();
        }
        if (std::ranges::count(header_fields, key) == 0) {
            return window_.skip_value();
        }
        const std::optional<std::size_t> length = window_.measure_value();
        header_.fields[key] = window_.ahead(0).substr(0, length.value_or(0));
        window_.advance(length.value_or(0));
        return length.has_value();
    }

    bool read_array() {
        has_events_ = true;
        window_.advance(1);
        bool closed = false;
        std::int64_t singly_bytes = 0;
        for (bool first = true; has_more(']', !first, closed); first = false) {
            // A batch that parses was cut between two events. If it does not, its events are found one by
            // one.
            if (singly_bytes <= 0) {
                const std::string_view text = window_.ahead(batch_bytes).substr(0, batch_bytes);
                if (const std::size_t end = likely_event_end(text);
                    end > 0 && !parser_.parse(text.substr(0, end))) {
                    hand_over(end);
                    continue;
                }
                singly_bytes = batch_bytes;
            }
            const std::optional<std::size_t> length = window_.measure_value();
            if (!length) {
                return false;
            }
            read_one(*length);
            singly_bytes -= static_cast<std::int64_t>(*length);
        }
        return closed;
    }

    void read_one(std::size_t length) {
        if (window_.peek() != '{' && (length == 0 || trimmed(window_.ahead(0).substr(0, length)) != "null")) {
            expected("an event in braces");
        }
        const std::string_view text = window_.ahead(0).substr(0, length);
        if (parser_.parse(text)) {
            if (const std::optional<EventParser::Problem> problem = parser_.parse_repaired(text)) {
                window_.fail(problem->text, std::min(problem->offset, length));
            }
            ++header_.fixed;
        }
        hand_over(length);
    }

    void hand_over(std::size_t length) {
        std::ranges::for_each(parser_.events(), std::cref(take_));
        window_.advance(length);
    }

    TextSource& source_;
    JsonWindow window_;
    const std::function<void(const TraceEvent&)>& take_;
    EventParser parser_;
    TraceHeader header_;
    std::string_view last_wanted_;
    bool has_events_ = false;
};

}  // namespace

TraceHeader read_events(TextSource& source, const ImportProgress& progress,
                        const std::function<void(const TraceEvent&)>& take) {
    return EventStream(source, progress, take).read();
}

TraceHeader read_header_with(TextSource& source, const ImportProgress& progress, std::string_view field) {
    const std::function<void(const TraceEvent&)> ignore = [](const TraceEvent& /*event*/) {};
    return EventStream(source, progress, ignore).read_as_far_as(field);
}

}  // namespace graphstep
