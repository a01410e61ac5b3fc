#pragma once

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <memory>
#include <optional>
#include <thread>

#include "core/engine/record/stack_table.h"
#include "core/log/event_file.h"
#include "core/rules/program/event_evaluator.h"
#include "core/trace/json.h"

namespace graphstep {

/// The log of a process under `graphstep run`. The rules see each event as it is appended, so findings reach
/// the command even if the event is never stored. Any thread may use it, and it is never destroyed.
class ProcessLog {
public:
    struct Settings {
        /// Where the file is made.
        std::filesystem::path folder;
        /// The file that the command reads messages from. docs/protocol.md lists them.
        std::filesystem::path messages;
        /// The most bytes of events to store. Tensors do not count.
        std::int64_t limit_bytes = 0;
    };

    /// Null outside `graphstep run`, after `close`, and in a forked process until it starts its own.
    static ProcessLog* current();
    static ProcessLog& start(Settings settings);

    /// Returns the event's number. By default its stack is where this thread is.
    std::int64_t append(Event::Detail what, std::optional<StackId> stack = {});
    /// Later findings belong to this test, or to this cell of a notebook.
    void set_test(std::string name);
    std::int64_t event_count() const { return event_count_; }
    StackId current_stack() const { return call_sites != nullptr ? call_sites->current().stack : no_id; }
    StackTable& stacks() { return stacks_; }
    OperatorId add_operator(const Operator& called);
    StreamId add_stream(StreamInfo stream);

    /// Calls `read` with what the events so far say. It must not use the log.
    void read_state(const auto& read) {
        const std::scoped_lock lock(mutex_);
        read(rules_.state());
    }
    /// Whether a rule has reported an error or a warning about that replay, and about none of a later one.
    bool has_finding(GraphId graph, std::int64_t replay);
    /// The user's line in that stack, or an empty frame.
    Frame place_of(StackId stack);
    void tell_command(const Json& message) const;

    /// Until this or `add_blob` is called there is no file, so a process that never uses a GPU leaves none.
    void keep_in_file();
    /// These throw `InputError`.
    std::string add_blob(std::string_view bytes);
    void read_blob(const std::string& key, std::span<char> destination);
    /// So many more bytes must leave room on the disk for the program's own files.
    void require_disk_space(std::int64_t bytes) const;
    /// Stores the events so far too.
    std::string file_name();
    /// Ends the log.
    void close();

    std::unique_ptr<CallSiteSource> call_sites;

private:
    explicit ProcessLog(Settings settings);

    /// Needs `mutex_`. How often each graph that has a file has been replayed.
    Json replay_counts() const;
    /// These need `file_mutex_`.
    LogWriter& writer();
    void store(const EventBuffer& events, const LogSymbols& new_symbols);
    void flush(bool is_last = false);

    const Settings settings_;
    const std::int64_t began_ns_;

    /// Guards the members up to the next mutex, which is taken first if both are needed.
    std::timed_mutex mutex_;
    std::string test_;
    LogSymbols names_;
    StackTable stacks_{names_.symbols, mutex_};
    EventEvaluator rules_{names_};
    std::map<GraphId, std::int64_t> replays_with_findings_;
    /// How often a thread has left compiled code.
    std::uint64_t compiled_calls_ = 0;
    EventBuffer buffer_;
    std::atomic<std::int64_t> event_count_ = 0;

    std::mutex file_mutex_;
    std::atomic<bool> wants_file_ = false;
    std::filesystem::path path_;
    std::optional<LogWriter> writer_;
    LogSymbols stored_names_;
    std::int64_t stored_bytes_ = 0;
    /// To be stored before any further event.
    std::optional<Event> gap_;
    bool is_full_ = false;
    bool is_closed_ = false;
    std::condition_variable closing_;
    /// Stores what a program did before it hung.
    std::thread flusher_;
};

}  // namespace graphstep
