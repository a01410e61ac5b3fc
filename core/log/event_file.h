#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "core/log/event.h"
#include "core/log/log_file.h"

// The log of a process: chunks of events, and the blobs that its captures share.
namespace graphstep {

/// Not ".gstep", so that a loop over a run's captures does not meet it.
inline constexpr const char* process_log_extension = ".gslog";

/// Events on their way into one chunk.
class EventBuffer {
public:
    /// Each must have the number after the last one's.
    void add(Event event);
    std::int64_t first_number() const { return first_number_; }
    std::size_t size_bytes() const { return bytes_.size(); }
    /// `new_symbols` are those that the log's earlier chunks lack.
    std::string chunk(const LogSymbols& new_symbols) const;

private:
    std::int64_t first_number_ = 0;
    std::int64_t last_time_ns_ = 0;
    std::string bytes_;
};

/// The entries that `all` has beyond those of `known`, which is an earlier state of it.
LogSymbols symbols_beyond(const LogSymbols& all, const LogSymbols& known);
void append_symbols(LogSymbols& known, const LogSymbols& more);

/// Reads a log that may still be growing, and holds only one chunk at a time.
class EventReader {
public:
    explicit EventReader(std::filesystem::path path) : path_(std::move(path)) {}

    /// Calls `take` for each event that is new since the last call, and returns whether there were any.
    /// Throws `InputError`.
    bool read_more(const std::function<void(const Event&)>& take);

    /// It has what the events so far refer to.
    LogSymbols names;

private:
    std::filesystem::path path_;
    std::int64_t chunks_read_ = 0;
};

/// Calls `take` for each event in turn, and holds only one chunk at a time. `names` grows so that it has what
/// they refer to. If the log lacks its end, a gap that says so comes last. Throws `InputError`.
void read_events(const std::filesystem::path& path, LogSymbols& names,
                 const std::function<void(const Event&)>& take);

/// False also for a file that is too damaged to tell.
bool is_process_log(const std::filesystem::path& path);

}  // namespace graphstep
