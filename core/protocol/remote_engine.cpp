// An engine on a host, behind the `graphstep` there that relays to it.

#include <spdlog/spdlog.h>

#include <cstring>
#include <fstream>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/protocol/engine_connection.h"
#include "core/protocol/host_link.h"
#include "core/protocol/request_files.h"

namespace graphstep {
namespace {

constexpr double exit_handlers_s = 4;
constexpr double parting_s = 1;
constexpr std::int64_t progress_spacing_ns = 100'000'000;

class RemoteEngine : public EngineConnection {
public:
    explicit RemoteEngine(EngineClient::Options options)
        : options_(std::move(options)),
          host_({options_.host, "engine", options_.in_window, options_.on_output}) {}

    void send(Json request) override {
        const std::scoped_lock lock(mutex_);
        if (request.at("kind") == "cancel") {
            cancelled_id_ = request.at("id").get<std::int64_t>();
            request["type"] = "cancel";
            host_.link().send({std::move(request)});
        } else {
            unsent_ = std::move(request);
            changed_.notify_one();
        }
    }
    void close_input() override { host_.hang_up(exit_handlers_s); }
    void kill() override { host_.hang_up(parting_s); }
    void discard_on_host(const std::string& file) override {
        const std::scoped_lock lock(mutex_);
        if (files_) {
            host_.link().send({{{"type", "discard"}, {"file", file}}});
        }
    }

    Reply listen(const std::function<void(Message)>& receive) override {
        receive_ = receive;
        std::thread sender([this] { send_requests(); });
        std::optional<Reply> last;
        try {
            while (true) {
                if (std::optional<Message> message = host_.receive(); message && !last) {
                    last = take(std::move(*message));
                }
            }
        } catch (const LinkLost& lost) {
            last = last.value_or(Reply{Reply::Status::disconnected, lost.what()});
        } catch (const std::exception& error) {
            last = {Reply::Status::disconnected,
                    fmt::format("{} broke the protocol: {}", options_.host.name, error.what())};
            host_.link().abandon();
        }
        {
            const std::scoped_lock lock(mutex_);
            ended_ = true;
            changed_.notify_one();
        }
        sender.join();
        return *last;
    }

private:
    /// The file that the current request writes.
    struct Download {
        std::int64_t id = 0;
        std::string staged;
        std::string problem;
    };

    // Sending a request's files takes a while, so it has a thread.
    void send_requests() {
        std::unique_lock lock(mutex_);
        while (changed_.wait(lock, [&] { return ended_ || unsent_; }), !ended_) {
            Json request = *std::exchange(unsent_, std::nullopt);
            const std::int64_t id = request.at("id");
            lock.unlock();
            try {
                const std::string staged =
                    files_->translate(request, std::bind_front(&RemoteEngine::upload, this, id));
                request["type"] = "request";
                request["host"] = {{"host", options_.host.name}, {"python", options_.host.interpreter()}};
                const std::scoped_lock noted(mutex_);
                download_ = {id, staged};
                local_names_ = files_->local_names();
                host_.link().send({std::move(request)});
            } catch (const LinkLost& lost) {
                spdlog::debug("a request stays unsent, since {}", lost.what());
            } catch (const std::exception& error) {
                receive_({{{"type", "error"}, {"id", id}, {"error", error.what()}}});
            }
            lock.lock();
        }
    }

    void upload(std::int64_t id, const std::filesystem::path& file, const std::string& name) {
        const std::string stage =
            fmt::format("Sending {} to {}", file.filename().string(), options_.host.name);
        const bool sent = host_.link().send_file(file, name, [&](double fraction) {
            report(id, stage, fraction);
            return cancelled_id_ != id;
        });
        if (cancelled_id_ == id && !sent) {
            throw InputError("cancelled");
        }
        if (!sent) {
            throw LinkLost("the link is lost");
        }
    }

    void report(std::int64_t id, const std::string& stage, double fraction) {
        if (now_ns() - last_progress_ns_ > progress_spacing_ns) {
            last_progress_ns_ = now_ns();
            receive_({{{"type", "progress"}, {"id", id}, {"stage", stage}, {"fraction", fraction}}});
        }
    }

    /// The answer to all further requests, if the engine has ended.
    std::optional<Reply> take(Message message) {
        Json& body = message.body;
        const std::string type = body.at("type");
        if (type == "output") {
            options_.on_output ? options_.on_output(message.payload)
                               : void(std::fwrite(message.payload.data(), 1, message.payload.size(), stderr));
        } else if (type == "file") {
            store(message);
        } else if (type == "ended") {
            host_.hang_up(parting_s);
            return Reply{body.at("started") ? Reply::Status::died : Reply::Status::refused,
                         fmt::format("on {}, {}", options_.host.name, body.value("error", ""))};
        } else {
            if (type == "ready") {
                receive_({{{"type", "starting"},
                           {"stage", "Starting PyTorch on " + options_.host.name},
                           {"fraction", -1}}});
                const std::scoped_lock lock(mutex_);
                files_.emplace(options_.host.name, body.at("temporary"), body.at("copies"));
            } else if (type == "result" || type == "error") {
                conclude(body);
            }
            receive_(std::move(message));
        }
        return std::nullopt;
    }

    // The host has no say in where this goes. A staged file that its owner has given up is not made again.
    void store(const Message& piece) {
        std::unique_lock lock(mutex_);
        const std::int64_t id = download_.id;
        const std::int64_t offset = piece.body.at("offset");
        std::fstream file(download_.staged, std::ios::in | std::ios::out | std::ios::binary);
        file.seekp(offset).write(piece.payload.data(), std::ssize(piece.payload));
        if (!file.flush() && download_.problem.empty()) {
            download_.problem =
                fmt::format("cannot write what {} has sent: {}", options_.host.name, std::strerror(errno));
        }
        lock.unlock();
        report(id, "Receiving from " + options_.host.name,
               static_cast<double>(offset) / (piece.body.at("size").get<double>() + 1));
    }

    void conclude(Json& answer) {
        const std::scoped_lock lock(mutex_);
        if (const Download download = std::exchange(download_, {}); !download.problem.empty()) {
            answer = {{"type", "error"}, {"id", answer.at("id")}, {"error", download.problem}};
        }
        if (answer.contains("error")) {
            for (const auto& [theirs, ours] : local_names_) {
                replace_all(answer.at("error").get_ref<std::string&>(), theirs, ours);
            }
        }
    }

    EngineClient::Options options_;
    HostLink host_;
    std::function<void(Message)> receive_;
    std::atomic<std::int64_t> cancelled_id_ = -1;
    std::atomic<std::int64_t> last_progress_ns_ = 0;

    std::mutex mutex_;
    std::condition_variable changed_;
    /// The client has one request out at a time.
    std::optional<Json> unsent_;
    bool ended_ = false;
    /// Set before the first request, and then the sender's alone.
    std::optional<RequestFiles> files_;
    std::map<std::string, std::string> local_names_;
    Download download_;
};

}  // namespace

std::unique_ptr<EngineConnection> start_remote_engine(const EngineClient::Options& options) {
    return std::make_unique<RemoteEngine>(options);
}

}  // namespace graphstep
