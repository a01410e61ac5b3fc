#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "core/protocol/host.h"
#include "core/protocol/requests.h"

namespace graphstep {

class EngineConnection;

struct Progress {
    std::string stage;
    /// From 0 to 1, or negative if unknown.
    double fraction = -1;
};

/// An answer as it travels. `Answer` gives it a type.
struct Reply {
    enum class Status {
        done,
        refused,       ///< bad input, an interruption, or the engine could not start
        died,          ///< the engine ended before it answered
        superseded,    ///< by a newer request of the same kind
        disconnected,  ///< its host could not be reached, or the link was lost
    };
    Status status = Status::done;
    std::string error;
    Message message;

    /// All at their defaults, unless the engine has refused.
    ErrorDetails details() const;
};

template <typename Request>
struct Answer {
    explicit Answer(const Reply& reply) : status(reply.status), error(reply.error), details(reply.details()) {
        try {
            if (is_done()) {
                result = decode_result<typename Request::Result>(reply.message);
            }
        } catch (const std::exception& malformed) {
            status = Reply::Status::refused;
            error = std::string("the engine's answer is malformed: ") + malformed.what();
        }
    }
    bool is_done() const { return status == Reply::Status::done; }

    Reply::Status status;
    std::string error;
    ErrorDetails details;
    Request::Result result;
};

/// Starts an engine and talks to it. No member but `call` and `finish` waits for the engine.
/// Callbacks run on the client's own thread, or on the caller's if the answer is known at once.
class EngineClient {
public:
    using OnProgress = std::function<void(const Progress&)>;
    using OnReply = std::function<void(Reply)>;

    struct Options {
        std::string python;
        /// Receives what the model and the engine print. Without it they share this process's terminal.
        std::function<void(std::string_view)> on_output;
        /// Told how the engine ended.
        std::function<void(const std::string&)> on_exit;
        /// Where the engine runs, in place of `python`. Files in requests are still this machine's.
        Host host;
        /// Whether ssh asks its questions in a dialog.
        bool in_window = false;
    };

    /// Throws `InputError` if the interpreter, or ssh, cannot be started.
    explicit EngineClient(Options options);
    ~EngineClient();

    /// Requests are served in order, but a new one supersedes any earlier one of its kind.
    /// `on_reply` is called exactly once.
    void request(const std::string& kind, Json parameters, OnReply on_reply, OnProgress on_progress = {});
    /// Waits for the reply. If `cancelled` turns true meanwhile, the engine is killed.
    template <typename Request>
    Answer<Request> call(const Request& request, OnProgress on_progress = {},
                         const std::function<bool()>& cancelled = {}) {
        return Answer<Request>(wait_for_reply(std::string(Request::kind), parameters_of(request),
                                              std::move(on_progress), cancelled));
    }
    /// Refuses every outstanding request at once, and has the engine stop after its current op.
    void interrupt();
    /// Gives the engine a few seconds to exit by itself, so that the model's exit handlers run.
    void finish();
    void kill();
    /// Once the engine has ended: what every request is then answered.
    std::optional<Reply> ending() const;
    const Host& host() const { return options_.host; }
    /// Has the host remove its copy of a capture when the link closes.
    void discard_on_host(const std::string& file);
    /// For another engine like this one, whose output and exit are of no interest.
    Options quiet_options() const {
        return {options_.python, [](std::string_view /*output*/) {}, {}, options_.host, options_.in_window};
    }

private:
    struct Pending {
        std::string kind;
        Json parameters;
        OnReply on_reply;
        OnProgress on_progress;
        std::int64_t id = 0;
    };

    Reply wait_for_reply(const std::string& kind, Json parameters, OnProgress on_progress,
                         const std::function<bool()>& cancelled);
    void drop(const std::function<bool(const Pending&)>& matches, const Reply& reply);
    void send_next();
    void receive(Message message);
    void end(const Reply& reply);

    Options options_;
    std::unique_ptr<EngineConnection> connection_;
    mutable std::mutex mutex_;
    std::condition_variable ended_;
    std::deque<Pending> waiting_;
    /// Without `on_reply` once superseded.
    std::optional<Pending> in_flight_;
    std::int64_t last_id_ = 0;
    bool ready_ = false;
    std::optional<Reply> final_reply_;
    std::thread listener_;
};

}  // namespace graphstep
