#pragma once

#include <spdlog/sinks/base_sink.h>

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace graphstep {

/// Sends spdlog's output to stderr, since stdout carries results. $GRAPHSTEP_LOG sets the level.
void start_logging(const std::string& process_name);

struct LogEntry {
    /// From 1, in the order of logging.
    std::uint64_t number = 0;
    spdlog::log_clock::time_point time;
    spdlog::level::level_enum level = spdlog::level::info;
    std::string text;
};

/// Keeps the last messages, each cut to one line. Any thread may write to it and read it.
class RecentLog : public spdlog::sinks::base_sink<std::mutex> {
public:
    /// How many debug messages are kept. As many others are kept apart, so that debug messages never push an
    /// error out.
    static constexpr std::size_t most_entries = 1000;

    std::vector<LogEntry> entries_after(std::uint64_t number);

protected:
    void sink_it_(const spdlog::details::log_msg& message) override;
    void flush_() override {}

private:
    std::deque<LogEntry> details_;
    std::deque<LogEntry> others_;
    std::uint64_t count_ = 0;
};

/// Empty unless `keep_recent_log` has been called.
const std::shared_ptr<RecentLog>& recent_log();
/// Makes `recent_log` keep all messages, whatever the level for stderr is. Call it once, before any thread
/// starts.
void keep_recent_log();

}  // namespace graphstep
