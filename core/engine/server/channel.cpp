#include "core/engine/server/channel.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <thread>

#include "core/base/clock.h"
#include "core/base/files.h"

namespace graphstep {
namespace {

constexpr std::int64_t progress_spacing_ns = 100'000'000;

}  // namespace

Channel::Channel(int input, int output) : input_(input), output_(output) {
    std::thread([this] { listen(); }).detach();
}

void Channel::listen() {
    MessageDecoder decoder;
    std::string buffer(1 << 16, '\0');
    try {
        for (ssize_t count = 0; (count = ::read(input_, buffer.data(), buffer.size())) != 0;) {
            if (count < 0 && errno != EINTR) {
                break;
            }
            decoder.feed(std::string_view(buffer).substr(0, std::max<ssize_t>(count, 0)));
            while (std::optional<Message> message = decoder.next()) {
                const std::int64_t id = message->body.at("id");
                const std::scoped_lock lock(mutex_);
                if (message->body.at("kind") == "cancel") {
                    cancelled_id_ = id;
                } else {
                    requests_.push_back(std::move(message->body));
                    changed_.notify_one();
                }
            }
        }
    } catch (const std::exception& error) {
        spdlog::error("the client broke the protocol: {}", error.what());
    }
    const std::scoped_lock lock(mutex_);
    if (current_id_ != 0) {
        if (!staged_file_.empty()) {
            discard_staged(staged_file_);
        }
        std::_Exit(EXIT_FAILURE);
    }
    closed_ = true;
    changed_.notify_one();
}

std::optional<Json> Channel::next_request() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !requests_.empty(); });
    if (closed_) {
        return std::nullopt;
    }
    Json request = std::move(requests_.front());
    requests_.pop_front();
    current_id_ = request.at("id");
    last_stage_.clear();
    return request;
}

void Channel::reply(Json body, std::string payload) {
    {
        const std::scoped_lock lock(mutex_);
        // The client has removed it already, but the request may have written it again.
        if (cancelled_id_ == current_id_ && !staged_file_.empty()) {
            discard_staged(staged_file_);
        }
        body["id"] = current_id_.exchange(0);
        staged_file_.clear();
    }
    send({std::move(body), std::move(payload)});
}

void Channel::send(const Message& message) {
    const std::string frame = encode(message);
    const std::scoped_lock lock(output_mutex_);
    for (std::string_view rest = frame; !rest.empty();) {
        const ssize_t written = ::write(output_, rest.data(), rest.size());
        if (written < 0 && errno != EINTR) {
            return;
        }
        rest.remove_prefix(std::max<ssize_t>(written, 0));
    }
}

void Channel::progress(const std::string& stage, double fraction) {
    if (cancelled_id_ == current_id_) {
        throw Cancelled();
    }
    if (stage != last_stage_ || now_ns() - last_progress_ns_ > progress_spacing_ns) {
        last_stage_ = stage;
        last_progress_ns_ = now_ns();
        send({{{"type", "progress"}, {"id", current_id_.load()}, {"stage", stage}, {"fraction", fraction}}});
    }
}

void Channel::set_staged_file(const std::filesystem::path& path) {
    const std::scoped_lock lock(mutex_);
    staged_file_ = path;
}

}  // namespace graphstep
