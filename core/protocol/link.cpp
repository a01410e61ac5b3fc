#include "core/protocol/link.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "core/base/clock.h"
#include "core/base/error.h"

namespace graphstep {
namespace {

constexpr int poll_interval_ms = 50;
constexpr std::size_t piece_bytes = 256 << 10;
constexpr std::size_t most_queued_bytes = 1 << 20;
constexpr int heartbeats_per_timeout = 6;

}  // namespace

Link::Link(int input, int output) : input_(input), output_(output), buffer_(piece_bytes, '\0') {
    ::fcntl(output_, F_SETFL, ::fcntl(output_, F_GETFL) | O_NONBLOCK);
    writer_ = std::thread([this] { write_frames(); });
}

Link::~Link() {
    abandon();
    writer_.join();
}

void Link::set_timeout(double seconds) {
    const std::scoped_lock lock(mutex_);
    timeout_ns_ = static_cast<std::int64_t>(seconds * 1e9);
    last_heard_ns_ = now_ns();
    changed_.notify_all();
}

void Link::send(const Message& message) {
    std::string frame = encode(message);
    const std::scoped_lock lock(mutex_);
    if (!closing_ && !abandoned_) {
        queued_bytes_ += frame.size();
        frames_.push_back(std::move(frame));
        changed_.notify_all();
    }
}

bool Link::send_in_turn(const Message& message) {
    {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return closing_ || abandoned_ || queued_bytes_ < most_queued_bytes; });
        if (closing_ || abandoned_) {
            return false;
        }
    }
    send(message);
    return true;
}

bool Link::send_file(const std::filesystem::path& file, const std::string& name,
                     const std::function<bool(double)>& go_on) {
    std::ifstream stream = open_for_reading(file);
    const std::size_t size = std::filesystem::file_size(file);
    std::size_t offset = 0;
    do {
        Message piece{{{"type", "file"}, {"name", name}, {"offset", offset}, {"size", size}},
                      std::string(std::min(piece_bytes, size - offset), '\0')};
        if (!stream.read(piece.payload.data(), std::ssize(piece.payload))) {
            throw InputError("cannot read {}: {}", file.string(),
                             stream.eof() ? "it has shrunk" : std::strerror(errno));
        }
        if ((go_on && !go_on(static_cast<double>(offset) / static_cast<double>(size + 1))) ||
            !send_in_turn(piece)) {
            return false;
        }
        offset += piece.payload.size();
    } while (offset < size);
    return true;
}

void Link::close_output() {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    changed_.notify_all();
}

void Link::abandon() {
    const std::scoped_lock lock(mutex_);
    abandoned_ = true;
    changed_.notify_all();
}

void Link::write_frames() {
    sigset_t broken_pipe;
    ::sigemptyset(&broken_pipe);
    ::sigaddset(&broken_pipe, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);

    std::unique_lock lock(mutex_);
    while (!abandoned_) {
        std::string frame;
        if (!frames_.empty()) {
            frame = std::move(frames_.front());
            frames_.pop_front();
            queued_bytes_ -= frame.size();
            changed_.notify_all();
        } else if (closing_) {
            ::shutdown(output_, SHUT_WR);
            return;
        } else if (timeout_ns_ == 0) {
            changed_.wait(lock);
        } else if (changed_.wait_for(lock, std::chrono::nanoseconds(timeout_ns_ / heartbeats_per_timeout)) ==
                   std::cv_status::timeout) {
            frame = encode({{{"type", "heartbeat"}}});
        }
        if (!frame.empty()) {
            lock.unlock();
            const bool written = write_frame(frame);
            lock.lock();
            abandoned_ = abandoned_ || !written;
        }
    }
    changed_.notify_all();
}

bool Link::write_frame(std::string_view frame) {
    while (!frame.empty() && !abandoned_) {
        const ssize_t written = ::write(output_, frame.data(), frame.size());
        if (written >= 0) {
            frame.remove_prefix(written);
        } else if (errno == EAGAIN || errno == EINTR) {
            pollfd room{output_, POLLOUT};
            ::poll(&room, 1, poll_interval_ms);
        } else {
            return false;
        }
    }
    return true;
}

std::optional<Message> Link::next_message() {
    try {
        std::optional<Message> message = decoder_.next();
        while (message && message->body.at("type") == "heartbeat") {
            message = decoder_.next();
        }
        return message;
    } catch (const std::exception& error) {
        abandon();
        throw LinkLost(fmt::format("it was garbled ({})", error.what()));
    }
}

std::optional<Message> Link::receive(pollfd also) {
    if (std::optional<Message> message = next_message()) {
        return message;
    }
    std::array<pollfd, 2> sources{{{input_, POLLIN}, also}};
    if (::poll(sources.data(), sources.size(), poll_interval_ms) < 0) {
        return std::nullopt;
    }
    if (sources[0].revents != 0) {
        const ssize_t count = ::read(input_, buffer_.data(), buffer_.size());
        if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
            abandon();
            throw LinkLost("it was closed");
        }
        decoder_.feed(std::string_view(buffer_).substr(0, std::max<ssize_t>(count, 0)));
        last_heard_ns_ = now_ns();
    } else if (timeout_ns_ != 0 && now_ns() - last_heard_ns_ > timeout_ns_) {
        went_silent_ = true;
        abandon();
        throw LinkLost(fmt::format("it was silent for {:g} s", static_cast<double>(timeout_ns_) / 1e9));
    }
    return next_message();
}

bool IncomingFile::add(const Message& piece, const std::filesystem::path& destination) {
    const std::size_t offset = piece.body.at("offset");
    if (offset == 0) {
        staged_.emplace(destination);
    } else if (!staged_) {
        throw InputError("a file arrived without its beginning");
    }
    staged_->append(piece.payload);
    if (offset + piece.payload.size() < piece.body.at("size").get<std::size_t>()) {
        return false;
    }
    staged_->commit();
    staged_.reset();
    return true;
}

}  // namespace graphstep
