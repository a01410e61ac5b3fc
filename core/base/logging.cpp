#include "core/base/logging.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstdlib>

#include "core/base/text.h"

namespace graphstep {

void start_logging(const std::string& process_name) {
    auto logger =
        std::make_shared<spdlog::logger>(process_name, std::make_shared<spdlog::sinks::stderr_sink_mt>());
    logger->set_pattern("%n: %l: %v");
    const char* level = std::getenv("GRAPHSTEP_LOG");
    logger->set_level(level != nullptr ? spdlog::level::from_str(level) : spdlog::level::warn);
    spdlog::set_default_logger(std::move(logger));
}

std::vector<LogEntry> RecentLog::entries_after(std::uint64_t number) {
    const auto newer = [number](const std::deque<LogEntry>& kept) {
        return std::ranges::subrange(std::ranges::upper_bound(kept, number, {}, &LogEntry::number),
                                     kept.end());
    };
    std::vector<LogEntry> entries;
    const std::scoped_lock lock(mutex_);
    std::ranges::merge(newer(details_), newer(others_), std::back_inserter(entries), {}, &LogEntry::number,
                       &LogEntry::number);
    return entries;
}

void RecentLog::sink_it_(const spdlog::details::log_msg& message) {
    constexpr std::size_t longest_text = 2000;
    std::deque<LogEntry>& kept = message.level <= spdlog::level::debug ? details_ : others_;
    if (kept.size() == most_entries) {
        kept.pop_front();
    }
    kept.push_back({++count_, message.time, message.level,
                    one_line({message.payload.data(), std::min(message.payload.size(), longest_text)})});
}

const std::shared_ptr<RecentLog>& recent_log() {
    static const auto kept = std::make_shared<RecentLog>();
    return kept;
}

void keep_recent_log() {
    spdlog::logger& logger = *spdlog::default_logger();
    for (const spdlog::sink_ptr& sink : logger.sinks()) {
        sink->set_level(logger.level());
    }
    logger.sinks().push_back(recent_log());
    logger.set_level(std::min(logger.level(), spdlog::level::debug));
}

}  // namespace graphstep
