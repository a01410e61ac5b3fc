#pragma once

#include <poll.h>

#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <mutex>
#include <thread>

#include "core/base/files.h"
#include "core/protocol/framing.h"

namespace graphstep {

/// The other end has gone or fallen silent, or never answered. The message says which.
class LinkLost : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

inline constexpr double default_link_timeout_s = 30;

/// One end of a connection between two machines. A thread of its own writes, so that a stalled network holds
/// up no sender, and sends a heartbeat whenever there is nothing to say. Any thread may send, and one
/// receives.
class Link {
public:
    /// The descriptors must outlive it.
    Link(int input, int output);
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;
    ~Link();

    /// Starts the heartbeats, and has `receive` give up after so long a silence.
    void set_timeout(double seconds);

    void send(const Message& message);
    /// For bulk: waits until the network has taken most of what went before. False once nothing can be sent.
    bool send_in_turn(const Message& message);
    /// As `file` messages with this `name`. False if the link is lost or `go_on`, given the part that is
    /// done, says so. Throws `InputError` if the file cannot be read.
    bool send_file(const std::filesystem::path& file, const std::string& name,
                   const std::function<bool(double)>& go_on = {});
    /// Ends a socket's output once all that was sent has gone.
    void close_output();
    /// Drops what has not gone, and releases the senders that wait.
    void abandon();

    /// Waits up to 50 ms, or until `also` is ready. Throws `LinkLost`, and abandons the link.
    std::optional<Message> receive(pollfd also = {-1});
    bool went_silent() const { return went_silent_; }

private:
    void write_frames();
    bool write_frame(std::string_view frame);
    std::optional<Message> next_message();

    int input_;
    int output_;
    MessageDecoder decoder_;
    std::string buffer_;
    std::int64_t last_heard_ns_ = 0;
    bool went_silent_ = false;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::string> frames_;
    std::size_t queued_bytes_ = 0;
    std::int64_t timeout_ns_ = 0;
    bool closing_ = false;
    std::atomic<bool> abandoned_ = false;
    std::thread writer_;
};

/// Puts `file` messages together again. A file that arrives only in part leaves nothing.
class IncomingFile {
public:
    /// Whether `piece` was the last, and `destination` is now whole. Throws `InputError`.
    bool add(const Message& piece, const std::filesystem::path& destination);

private:
    std::optional<StagedFile> staged_;
};

}  // namespace graphstep
