#pragma once

#include <map>

#include "core/import/event_parser.h"
#include "core/import/text_source.h"

namespace graphstep {

/// What a trace file holds besides its events.
struct TraceHeader {
    /// Of the top-level fields that say where it was made, each as JSON.
    std::map<std::string, std::string, std::less<>> fields;
    /// Where the text stops short, or empty.
    std::string cut_at;
    /// How many events had bytes that JSON forbids, which were replaced.
    std::int64_t fixed = 0;
};

/// Hands over a Chrome trace's events in the file's order, and holds a few hundred kB of it at a time.
/// Throws `InputError`.
TraceHeader read_events(TextSource& source, const ImportProgress& progress,
                        const std::function<void(const TraceEvent&)>& take);
/// Stops at the events if it has passed `field` by then.
TraceHeader read_header_with(TextSource& source, const ImportProgress& progress, std::string_view field);

}  // namespace graphstep
