#include "core/engine/session/process_log.h"

#include <fcntl.h>
#include <pthread.h>
#include <spdlog/spdlog.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <csignal>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"

namespace graphstep {
namespace {

constexpr std::size_t chunk_bytes = 128 << 10;
constexpr std::chrono::milliseconds flush_interval(250);

std::atomic<ProcessLog*> current_log = nullptr;

std::string thread_name() {
    std::array<char, 16> name{};
    ::pthread_getname_np(::pthread_self(), name.data(), name.size());
    return fmt::format("{} {}", name.data(), ::syscall(SYS_gettid));
}

Event gap_at(std::int64_t number, std::string message, std::string fix = {}) {
    return {.number = number,
            .what = Gap{Gap::Cause::events_lost, event_group::all, std::move(message), std::move(fix)}};
}

}  // namespace

ProcessLog* ProcessLog::current() {
    return current_log;
}

ProcessLog& ProcessLog::start(Settings settings) {
    // A child must not touch its parent's file, or wait for a mutex that a thread of the parent held.
    [[maybe_unused]] static const int registered =
        ::pthread_atfork(nullptr, nullptr, [] { current_log = nullptr; });
    return *(current_log = new ProcessLog(std::move(settings)));
}

ProcessLog::ProcessLog(Settings settings) : settings_(std::move(settings)), began_ns_(now_ns()) {}

std::int64_t ProcessLog::append(Event::Detail what, std::optional<StackId> stack) {
    thread_local std::pair<const ProcessLog*, int> thread{};
    Event event{.stack = stack ? *stack : current_stack(), .what = std::move(what)};
    std::unique_lock lock(mutex_);
    if (thread.first != this) {
        thread = {this, static_cast<int>(names_.threads.size())};
        names_.threads.push_back(thread_name());
    }
    const std::int64_t number = event.number = event_count_++;
    event.time_ns = now_ns() - began_ns_;
    event.thread = thread.second;
    std::vector<GraphFinding> findings = rules_.see(event);
    for (GraphFinding& found : findings) {
        found.finding.test = test_;
        if (found.finding.severity != Severity::note && found.finding.replay > 0) {
            replays_with_findings_[found.graph] = found.finding.replay;
        }
    }
    // A process that is killed has then told of at least half of each graph's replays.
    const auto* replay = event.as<Replay>();
    const bool tells_counts =
        event.as<ProcessEnd>() != nullptr ||
        (replay != nullptr &&
         std::has_single_bit(static_cast<std::uint64_t>(rules_.graphs().at(replay->graph).replays)));
    const Json counts = tells_counts ? replay_counts() : Json();
    const auto* work = event.as<CompiledWork>();
    const bool has_called =
        work != nullptr && work->function == no_id && std::has_single_bit(++compiled_calls_);
    const std::vector<FunctionCoverage> coverage =
        has_called || event.as<ProcessEnd>() != nullptr ? rules_.coverage() : std::vector<FunctionCoverage>();
    buffer_.add(std::move(event));
    const bool is_due = buffer_.size_bytes() > chunk_bytes && wants_file_;
    lock.unlock();

    for (const auto& [finding, file, is_from_launcher, explains_failure, graph] : findings) {
        tell_command({{"event", is_from_launcher ? "launcher-error" : "finding"},
                      {"finding", finding},
                      {"id", file},
                      {"explains_failure", explains_failure}});
    }
    if (!counts.empty()) {
        tell_command({{"event", "replays"}, {"counts", counts}});
    }
    if (!coverage.empty()) {
        tell_command({{"event", "coverage"},
                      {"process", fmt::format("{} {}", ::getpid(), began_ns_)},
                      {"functions", coverage}});
    }
    if (is_due) {
        const std::scoped_lock file(file_mutex_);
        flush();
    }
    return number;
}

bool ProcessLog::has_finding(GraphId graph, std::int64_t replay) {
    const std::scoped_lock lock(mutex_);
    const auto found = replays_with_findings_.find(graph);
    return found != replays_with_findings_.end() && found->second == replay;
}

Frame ProcessLog::place_of(StackId stack) {
    const std::scoped_lock lock(mutex_);
    const Frame* const frame = user_frame(names_.symbols, stack);
    return frame != nullptr ? *frame : Frame();
}

Json ProcessLog::replay_counts() const {
    Json counts;
    for (const auto& [id, graph] : rules_.graphs()) {
        if (graph.replays > 0 && !graph.file.empty()) {
            counts[graph.file] = graph.replays;
        }
    }
    return counts;
}

OperatorId ProcessLog::add_operator(const Operator& called) {
    const std::scoped_lock lock(mutex_);
    names_.symbols.operators.push_back(called);
    return static_cast<OperatorId>(names_.symbols.operators.size()) - 1;
}

StreamId ProcessLog::add_stream(StreamInfo stream) {
    const std::scoped_lock lock(mutex_);
    names_.streams.push_back(stream);
    return static_cast<StreamId>(names_.streams.size()) - 1;
}

void ProcessLog::set_test(std::string name) {
    const std::scoped_lock lock(mutex_);
    if (name != test_) {
        test_ = std::move(name);
        rules_.forget_reported_lines();
    }
}

void ProcessLog::tell_command(const Json& message) const {
    // One write in append mode, so that the lines of several processes do not mix.
    const std::string line = json_text(message) + "\n";
    const int file = ::open(settings_.messages.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || ::write(file, line.data(), line.size()) < 0) {
        spdlog::debug("the command has gone, or its disk is full");
    }
    ::close(file);
}

void ProcessLog::keep_in_file() {
    const std::scoped_lock file(file_mutex_);
    if (is_closed_ || wants_file_.exchange(true)) {
        return;
    }
    flusher_ = std::thread([this] {
        // The program's signals are for its own threads.
        sigset_t all{};
        ::sigfillset(&all);
        ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
        std::unique_lock lock(file_mutex_);
        while (!closing_.wait_for(lock, flush_interval, [&] { return is_closed_; })) {
            flush();
        }
    });
}

LogWriter& ProcessLog::writer() {
    // Programs often begin by deleting their output folder.
    if (std::error_code missing; writer_ && !std::filesystem::exists(path_, missing)) {
        writer_.reset();
        gap_ = gap_at(0, "The program deleted the log's earlier events along with the output folder.");
    }
    if (!writer_) {
        int number = 0;
        path_ = claim_numbered_file(make_output_folder(settings_.folder), "process", process_log_extension,
                                    number);
        writer_.emplace(path_);
        stored_names_ = {};
        stored_bytes_ = 0;
        is_full_ = false;
        tell_command({{"event", "log"}, {"file", path_.filename()}});
        // Blobs alone would not tell a reader what kind of file it is.
        store({}, {});
    }
    return *writer_;
}

void ProcessLog::store(const EventBuffer& events, const LogSymbols& new_symbols) {
    const std::string chunk = events.chunk(new_symbols);
    writer_->add_chunk(ChunkKind::events, chunk);
    writer_->commit();
    append_symbols(stored_names_, new_symbols);
    stored_bytes_ += std::ssize(chunk);
}

void ProcessLog::flush(bool is_last) {
    std::unique_lock lock(mutex_);
    const EventBuffer events = std::exchange(buffer_, {});
    lock.unlock();
    if (events.size_bytes() == 0) {
        return;
    }
    const auto store_alone = [&](const Event& event) {
        EventBuffer alone;
        alone.add(event);
        store(alone, {});
    };
    try {
        writer();
        lock.lock();
        const LogSymbols new_symbols = symbols_beyond(names_, stored_names_);
        lock.unlock();
        if (!is_full_ && stored_bytes_ + std::ssize(events.chunk(new_symbols)) > settings_.limit_bytes) {
            is_full_ = true;
            gap_ =
                gap_at(events.first_number(),
                       fmt::format("The log reached its limit of {}.", bytes_text(settings_.limit_bytes)),
                       "The run's own report saw every event. To keep them all, give a larger --log-limit.");
            tell_command({{"event", "log-full"}, {"file", path_.filename()}});
        }
        if (gap_) {
            store_alone(*gap_);
            gap_.reset();
        }
        if (!is_full_) {
            store(events, new_symbols);
        } else if (is_last) {
            store_alone({.number = event_count_ - 1, .time_ns = now_ns() - began_ns_, .what = ProcessEnd()});
        }
    } catch (const InputError& error) {
        gap_ =
            gap_.value_or(gap_at(events.first_number(), fmt::format("Events were lost: {}.", error.what())));
    }
}

std::string ProcessLog::add_blob(std::string_view bytes) {
    keep_in_file();
    const std::scoped_lock file(file_mutex_);
    // Committed at once, or a failure to store events would undo it unnoticed.
    const std::string key = writer().add_blob(bytes);
    writer_->commit();
    return key;
}

void ProcessLog::read_blob(const std::string& key, std::span<char> destination) {
    const std::scoped_lock file(file_mutex_);
    LogReader(path_).read_blob(key, destination);
}

void ProcessLog::require_disk_space(std::int64_t bytes) const {
    constexpr std::uintmax_t largest_reserve = 1'000'000'000;
    constexpr std::uintmax_t reserve_divisor = 20;
    std::error_code unknown;
    const std::filesystem::space_info disk = std::filesystem::space(settings_.folder, unknown);
    const std::uintmax_t reserve = std::min(largest_reserve, disk.capacity / reserve_divisor);
    if (!unknown && disk.available < reserve + bytes) {
        throw InputError("it needs {} on the disk, which has {} free, and {} are left for the program",
                         bytes_text(bytes), bytes_text(static_cast<std::int64_t>(disk.available)),
                         bytes_text(static_cast<std::int64_t>(reserve)));
    }
}

std::string ProcessLog::file_name() {
    keep_in_file();
    const std::scoped_lock file(file_mutex_);
    flush();
    writer();
    return path_.filename();
}

void ProcessLog::close() {
    if (ProcessLog* self = this; !current_log.compare_exchange_strong(self, nullptr)) {
        return;
    }
    append(ProcessEnd(), no_id);
    std::unique_lock file(file_mutex_);
    is_closed_ = true;
    if (wants_file_.exchange(false)) {
        flush(true);
        sync_file(path_);
        file.unlock();
        closing_.notify_one();
        flusher_.join();
    }
}

}  // namespace graphstep
