// An engine that is a child of this process.

#include <poll.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <array>

#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/protocol/child_process.h"
#include "core/protocol/engine_connection.h"

namespace graphstep {
namespace {

std::vector<std::string> engine_command(const std::string& python) {
    const std::filesystem::path script = python_package_folder() / "_engine_main.py";
    if (!std::filesystem::exists(script)) {
        throw InputError("this graphstep was built without its engine ({} is missing)", script.string());
    }
    return {python, script.string()};
}

class LocalEngine : public EngineConnection {
public:
    explicit LocalEngine(EngineClient::Options options)
        : options_(std::move(options)),
          process_(engine_command(options_.python), options_.on_output ? ChildProcess::Attachment::background
                                                                       : ChildProcess::Attachment::terminal) {
        spdlog::debug("started the engine with {}", options_.python);
    }

    void send(Json request) override { process_.send(encode({std::move(request)})); }
    void close_input() override { process_.close_input(); }
    void kill() override { process_.kill(); }

    Reply listen(const std::function<void(Message)>& receive) override {
        std::array<pollfd, 2> sources{
            {{process_.descriptor(), POLLIN}, {process_.error_descriptor(), POLLIN}}};
        std::string buffer(1 << 16, '\0');
        const auto drain = [&](pollfd& source) {
            const ssize_t count = source.revents != 0 ? ::read(source.fd, buffer.data(), buffer.size()) : 0;
            if (source.revents != 0 && count <= 0) {
                source.fd = -1;
            }
            return std::string_view(buffer.data(), std::max<ssize_t>(count, 0));
        };
        while (true) {
            // The model's own children may hold the socket open, so its end cannot be relied on.
            const std::optional<std::string> ending = process_.ending();
            if (::poll(sources.data(), sources.size(), ending ? 0 : sources[0].fd < 0 ? 2 : 100) > 0) {
                if (const std::string_view output = drain(sources[1]); !output.empty()) {
                    options_.on_output(output);
                }
                decoder_.feed(drain(sources[0]));
            }
            hand_on(receive);
            if (ending && sources[0].revents == 0) {
                return last_reply(*ending);
            }
        }
    }

private:
    void hand_on(const std::function<void(Message)>& receive) {
        try {
            while (std::optional<Message> message = decoder_.next()) {
                const std::string type = message->body.at("type");
                if (type == "fatal") {
                    fatal_error_ = message->body.at("error");
                } else {
                    receive(std::move(*message));
                }
                started_ |= type == "ready";
            }
        } catch (const std::exception& error) {
            fatal_error_ = fmt::format("the engine broke the protocol: {}", error.what());
            decoder_ = {};
            process_.kill();
        }
    }

    Reply last_reply(const std::string& how) const {
        return {started_ ? Reply::Status::died : Reply::Status::refused,
                !fatal_error_.empty() ? fatal_error_
                : started_ ? fmt::format("the engine {}", how)
                           : fmt::format("{} {} before the engine started; is it Python 3.11 or later?",
                                         options_.python, how)};
    }

    EngineClient::Options options_;
    ChildProcess process_;
    MessageDecoder decoder_;
    bool started_ = false;
    /// Why the engine could not start or was stopped, if it or this client has said so.
    std::string fatal_error_;
};

}  // namespace

std::unique_ptr<EngineConnection> start_local_engine(const EngineClient::Options& options) {
    return std::make_unique<LocalEngine>(options);
}

}  // namespace graphstep
