#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/timeline/labels.h"

namespace graphstep {

/// An event of Chrome's trace format. Its texts last until the next are parsed. What may be a number or a
/// string is kept as text, without the quotes; what is absent is empty.
struct TraceEvent {
    std::string_view phase;
    std::string_view name;
    std::string_view category;
    std::string_view pid;
    std::string_view tid;
    std::string_view ts;
    std::string_view dur;
    std::string_view id;
    /// Keeps equal ids apart. For an instant it is "s", which is "g" if it belongs to no thread.
    std::string_view scope;
    /// "bp" of a flow.
    std::string_view binding_point;
    std::span<const SliceArgument> arguments;

    /// Without its quotes, but with any escapes.
    std::string_view argument(std::string_view key) const;
};

/// Microseconds as decimal text, exactly; a double would round the time of day. Nothing if it is no number,
/// or too large.
std::optional<std::int64_t> nanoseconds_of(std::string_view microseconds);

/// Also "7.0", as a trip through a data frame leaves it.
std::optional<std::int64_t> whole_number(std::string_view text);

/// Parses events in batches. It checks the structure, and the values that a `TraceEvent` names. Arguments
/// are passed on unread, since profilers write such things as `inf` there.
class EventParser {
public:
    struct Problem {
        std::string text;
        std::size_t offset = 0;
    };

    EventParser();
    ~EventParser();

    /// `text` is events with commas between them.
    std::optional<Problem> parse(std::string_view text);
    /// The same for one event, with the bytes in its strings that JSON forbids replaced.
    std::optional<Problem> parse_repaired(std::string_view text);
    std::span<const TraceEvent> events() const;

private:
    class Batch;
    std::unique_ptr<Batch> batch_;
};

}  // namespace graphstep
