#include "core/protocol/engine_client.h"

#include <spdlog/spdlog.h>

#include <future>

#include "core/base/error.h"
#include "core/protocol/engine_connection.h"

namespace graphstep {

using namespace std::chrono_literals;

ErrorDetails Reply::details() const {
    try {
        return status == Status::refused ? message.body.get<ErrorDetails>() : ErrorDetails();
    } catch (const Json::exception&) {
        return {};
    }
}

EngineClient::EngineClient(Options options)
    : options_(std::move(options)),
      connection_(options_.host ? start_remote_engine(options_) : start_local_engine(options_)),
      listener_([this] { end(connection_->listen(std::bind_front(&EngineClient::receive, this))); }) {}

EngineClient::~EngineClient() {
    kill();
    listener_.join();
}

void EngineClient::request(const std::string& kind, Json parameters, OnReply on_reply,
                           OnProgress on_progress) {
    drop([&](const Pending& earlier) { return earlier.kind == kind; }, {Reply::Status::superseded});
    std::unique_lock lock(mutex_);
    if (final_reply_) {
        Reply reply = *final_reply_;
        lock.unlock();
        on_reply(std::move(reply));
        return;
    }
    waiting_.push_back(
        {kind, std::move(parameters), std::move(on_reply), std::move(on_progress), ++last_id_});
    send_next();
}

Reply EngineClient::wait_for_reply(const std::string& kind, Json parameters, OnProgress on_progress,
                                   const std::function<bool()>& cancelled) {
    auto promise = std::make_shared<std::promise<Reply>>();
    std::future<Reply> reply = promise->get_future();
    request(
        kind, std::move(parameters), [promise](Reply answer) { promise->set_value(std::move(answer)); },
        std::move(on_progress));
    while (reply.wait_for(20ms) != std::future_status::ready) {
        if (cancelled && cancelled()) {
            kill();
        }
    }
    return reply.get();
}

void EngineClient::interrupt() {
    drop([](const Pending& /*request*/) { return true; }, {Reply::Status::refused, "it was interrupted"});
}

void EngineClient::finish() {
    connection_->close_input();
    std::unique_lock lock(mutex_);
    ended_.wait_for(lock, 3s, [&] { return final_reply_.has_value(); });
}

void EngineClient::kill() {
    connection_->kill();
}

std::optional<Reply> EngineClient::ending() const {
    const std::scoped_lock lock(mutex_);
    return final_reply_;
}

void EngineClient::discard_on_host(const std::string& file) {
    connection_->discard_on_host(file);
}

void EngineClient::drop(const std::function<bool(const Pending&)>& matches, const Reply& reply) {
    std::vector<OnReply> dropped;
    {
        const std::scoped_lock lock(mutex_);
        if (in_flight_ && in_flight_->on_reply && matches(*in_flight_)) {
            dropped.push_back(std::exchange(in_flight_->on_reply, nullptr));
            in_flight_->on_progress = nullptr;
            connection_->send({{"kind", "cancel"}, {"id", in_flight_->id}});
        }
        for (const Pending& waiting : waiting_) {
            if (matches(waiting)) {
                dropped.push_back(waiting.on_reply);
            }
        }
        std::erase_if(waiting_, matches);
    }
    for (const OnReply& on_reply : dropped) {
        on_reply(reply);
    }
}

// One request is with the engine at a time, so that those behind it can still be dropped unsent.
void EngineClient::send_next() {
    if (ready_ && !in_flight_ && !waiting_.empty()) {
        in_flight_ = std::move(waiting_.front());
        waiting_.pop_front();
        connection_->send(
            {{"kind", in_flight_->kind}, {"id", in_flight_->id}, {"parameters", in_flight_->parameters}});
    }
}

void EngineClient::receive(Message message) {
    const std::string type = message.body.at("type");
    std::unique_lock lock(mutex_);
    if (type == "ready") {
        if (const int spoken = message.body.at("protocol"); spoken != protocol_version) {
            throw InputError("it speaks version {} and this program version {}", spoken, protocol_version);
        }
        ready_ = true;
        send_next();
    } else if (type == "starting") {
        const OnProgress on_progress = waiting_.empty() ? nullptr : waiting_.front().on_progress;
        lock.unlock();
        if (on_progress) {
            on_progress({message.body.at("stage"), message.body.at("fraction")});
        }
    } else if (!in_flight_ || message.body.at("id") != in_flight_->id) {
        spdlog::debug("ignored a {} message that belongs to no request", type);
    } else if (type == "progress") {
        const OnProgress on_progress = in_flight_->on_progress;
        lock.unlock();
        if (on_progress) {
            on_progress({message.body.at("stage"), message.body.at("fraction")});
        }
    } else {
        Reply reply{type == "result" ? Reply::Status::done : Reply::Status::refused,
                    message.body.value("error", ""),
                    {std::move(message.body["result"]), std::move(message.payload)}};
        const OnReply on_reply = std::move(in_flight_->on_reply);
        in_flight_.reset();
        send_next();
        lock.unlock();
        if (on_reply) {
            on_reply(std::move(reply));
        }
    }
}

void EngineClient::end(const Reply& reply) {
    std::unique_lock lock(mutex_);
    final_reply_ = reply;
    std::deque<Pending> unanswered = std::exchange(waiting_, {});
    if (in_flight_ && in_flight_->on_reply) {
        unanswered.push_front(std::move(*in_flight_));
    }
    in_flight_.reset();
    lock.unlock();
    ended_.notify_all();
    spdlog::debug("{}", reply.error);
    if (options_.on_exit) {
        options_.on_exit(reply.error);
    }
    for (const Pending& request : unanswered) {
        request.on_reply(reply);
    }
}

}  // namespace graphstep
