#pragma once

#include <filesystem>
#include <map>

#include "core/log/event.h"
#include "core/trace/coverage.h"

// What `graphstep info` says of a process's log. The JSON fields are a public interface.
namespace graphstep {

struct LogSummary {
    struct Graph {
        /// Where its capture began.
        Frame place;
        std::int64_t ops = 0;
        std::int64_t replays = 0;
    };

    LogSymbols names;
    /// By `event_name`.
    std::map<std::string_view, std::int64_t> counts;
    std::map<GraphId, Graph> graphs;
    std::vector<std::string> gaps;
    std::vector<FunctionCoverage> coverage;
    /// What the rules make of the events. Those about the ops of one capture are in its own file.
    std::vector<Finding> findings;
};

/// Its memory does not grow with the number of events. Throws `InputError`.
LogSummary summarize_log(const std::filesystem::path& path);
Json log_json(const LogSummary& summary);
std::string log_text(const LogSummary& summary);

}  // namespace graphstep
