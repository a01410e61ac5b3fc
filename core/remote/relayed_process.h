#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <map>
#include <optional>
#include <thread>

#include "core/protocol/link.h"

namespace graphstep {

/// A process whose stdin, stdout and stderr are a client's. Each is a terminal here if it is one there.
/// Destruction asks it to end, waits, and kills it if need be.
class RelayedProcess {
public:
    struct Terminal {
        /// By descriptor.
        std::array<bool, 3> has{};
        int rows = 0;
        int columns = 0;
    };

    /// A text in its messages, and what the client is shown in its place.
    using Rewording = std::pair<std::string, std::string>;

    /// `command` begins with a path. Throws `InputError` if it cannot be started.
    RelayedProcess(Link& link, const std::vector<std::string>& command,
                   const std::map<std::string, std::string>& variables, Terminal terminal,
                   Rewording rewording);
    RelayedProcess(const RelayedProcess&) = delete;
    RelayedProcess& operator=(const RelayedProcess&) = delete;
    ~RelayedProcess();

    /// Takes a message of the client's.
    void take(const Message& message);
    /// Gives it what it will take of its input, and returns what to wait for before there is room for more.
    pollfd feed();
    /// Its wait status, once it has ended and all its output has been sent.
    std::optional<int> ending();

private:
    void open_terminal(Terminal terminal, std::array<int, 3>& theirs);
    void send_output();
    void signal(int number) const;

    Link& link_;
    Rewording rewording_;
    pid_t pid_ = -1;
    std::optional<int> status_;
    int terminal_ = -1;
    /// By the process's descriptor: this end of its pipe, or -1.
    std::array<int, 3> pipes_{-1, -1, -1};
    bool reads_terminal_ = false;
    /// The client's descriptor that shows what is written to the terminal.
    int terminal_stream_ = 2;
    std::string unfed_;
    std::array<std::atomic<bool>, 3> unread_{};
    std::atomic<bool> ended_ = false;
    std::atomic<bool> drained_ = false;
    std::thread sender_;
};

}  // namespace graphstep
