#pragma once

#include "core/protocol/child_process.h"
#include "core/protocol/host.h"
#include "core/protocol/link.h"

namespace graphstep {

/// The client's end of a link: the user's ssh, the greeting, and an account of why it ended.
class HostLink {
public:
    struct Options {
        Host host;
        /// What the host is to provide: "engine" or "run".
        std::string service;
        /// Whether ssh asks its questions in a dialog, and not on this process's terminal.
        bool in_window = false;
        /// Receives what ssh and the host's shell print. Without it that goes to stderr.
        std::function<void(std::string_view)> on_output;
    };

    /// Throws `InputError` if the host's name is refused, or if ssh cannot be started.
    explicit HostLink(Options options);
    ~HostLink();

    /// Nothing may be sent before `ready` has been received.
    Link& link() { return link_; }
    /// As `Link::receive`, but `LinkLost` names the host and the cause, and ssh has gone by then.
    std::optional<Message> receive(pollfd also = {-1});
    /// Has the host end its work. `receive` throws once it has, or after `grace_s`. Any thread may call it.
    void hang_up(double grace_s);

private:
    void greet(const Json& hello);
    void pass_on_errors();
    void stop_ssh(double grace_s);
    std::string explain(const std::string& cause) const;

    Options options_;
    double timeout_s_;
    ChildProcess ssh_;
    Link link_;
    std::atomic<bool> greeted_ = false;
    /// 0 until it is hung up.
    std::atomic<std::int64_t> deadline_ns_ = 0;
    std::string last_errors_;
};

}  // namespace graphstep
