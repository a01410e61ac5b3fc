// Stands between a client and an engine on this machine. As a process of its own, it hears the client and
// keeps the heartbeat going while PyTorch loads, hangs or crashes.

#include <future>

#include "core/base/error.h"
#include "core/base/scope_exit.h"
#include "core/protocol/check_job.h"
#include "core/protocol/request_files.h"
#include "core/remote/serve_link.h"

namespace graphstep {
namespace {

class EngineRelay {
public:
    EngineRelay(Link& link, const HostCopies& copies, const std::string& python)
        : link_(link), copies_(copies), temporary_(copies.folder()) {
        engine_.emplace(EngineClient::Options{python, [&link](std::string_view text) {
                                                  link.send_in_turn(
                                                      {{{"type", "output"}}, std::string(text)});
                                              }});
        link_.send({{{"type", "ready"},
                     {"protocol", protocol_version},
                     {"temporary", temporary_.path()},
                     {"copies", copies_.folder()}}});
        worker_ = std::thread([this] { work(); });
    }

    ~EngineRelay() {
        leaving_ = true;
        changed_.notify_one();
        if (!busy_ && served_) {
            engine_->finish();
        }
        engine_->kill();
        worker_.join();
        engine_.reset();
        for (const std::string& file : discarded_) {
            copies_.discard(file);
        }
    }

    void take(Message message) {
        const std::string type = message.body.at("type");
        if (type == "file") {
            const std::filesystem::path name = message.body.at("name").get<std::string>();
            upload_.add(message, temporary_.path() / name.filename());
        } else if (type == "cancel") {
            cancelled_id_ = message.body.at("id").get<std::int64_t>();
        } else if (type == "discard") {
            discarded_.push_back(
                host_copy_path(copies_.folder(), message.body.at("file").get<std::string>()));
        } else {
            const std::scoped_lock lock(mutex_);
            request_ = std::move(message.body);
            changed_.notify_one();
        }
    }

private:
    static constexpr std::chrono::milliseconds look_again{20};

    void work() {
        while (!leaving_) {
            if (const std::optional<Reply> ending = engine_->ending()) {
                link_.send({{{"type", "ended"},
                             {"started", ending->status == Reply::Status::died},
                             {"error", ending->error}}});
                return;
            }
            std::unique_lock lock(mutex_);
            if (changed_.wait_for(lock, look_again, [&] { return request_.has_value(); })) {
                const Json request = *std::exchange(request_, std::nullopt);
                lock.unlock();
                answer(request);
            }
        }
    }

    void answer(const Json& request) {
        busy_ = true;
        const std::int64_t id = request.value("id", std::int64_t());
        // An interrupted request may still be writing its own.
        const std::filesystem::path written = temporary_.path() / fmt::format("written-{}", id);
        const ScopeExit remove_written([&] { discard_staged(written); });
        Reply reply;
        try {
            reply = request.at("kind") == "check" ? check_here(request, written) : pass_on(request, written);
            if (reply.status == Reply::Status::done && request.value("writes", false) &&
                !link_.send_file(written, "", [&](double /*fraction*/) { return cancelled_id_ != id; })) {
                reply = {Reply::Status::refused, "cancelled"};
            }
        } catch (const std::exception& error) {
            reply = {Reply::Status::refused, error.what()};
        }
        served_ = true;
        busy_ = false;
        // The news of the engine's end answers for it.
        if (const std::optional<Reply> ending = engine_->ending(); ending && ending->error == reply.error) {
            return;
        }
        const bool done = reply.status == Reply::Status::done;
        Json body{{"type", done ? "result" : "error"}, {"id", id}, {"result", std::move(reply.message.body)}};
        if (!done) {
            body["error"] = request.at("kind") == "check"
                                ? fmt::format("on {}, in {}: {}", request.at("host").value("host", ""),
                                              std::filesystem::current_path().string(), reply.error)
                                : reply.error;
        }
        link_.send({std::move(body), std::move(reply.message.payload)});
    }

    EngineClient::OnProgress progress_of(const Json& request) {
        return [&link = link_, id = request.at("id")](const Progress& progress) {
            link.send({{{"type", "progress"},
                        {"id", id},
                        {"stage", progress.stage},
                        {"fraction", progress.fraction}}});
        };
    }

    Reply check_here(const Json& request, const std::filesystem::path& written) {
        CheckOptions options = request.at("parameters").at("options");
        options.folder = std::filesystem::current_path();
        options.target = from_home(options.target);
        options.inputs = from_home(options.inputs);
        options.remote = request.at("host");
        const std::filesystem::path whole = copies_.new_folder() / "capture.gstep";
        bool wanted = false;
        const ScopeExit unless_wanted([&] {
            if (!wanted || leaving_) {
                copies_.discard(whole);
            }
        });
        if (!run_check(*engine_, options, whole, progress_of(request), [&] { return leaving_.load(); })) {
            throw InputError("cancelled");
        }
        wanted = write_for_client(whole, options.remote, written);
        return {.message = {Json::object()}};
    }

    Reply pass_on(const Json& request, const std::filesystem::path& written) {
        const Json copies = request.value("copies", Json::object());
        for (const auto& [file, complaint] : copies.items()) {
            if (!std::filesystem::exists(file)) {
                throw InputError("{}", complaint.get<std::string>());
            }
        }
        Json parameters = request.at("parameters");
        if (request.value("writes", false)) {
            parameters["staged"] = written;
            write_file(written, "");
        }
        const auto promise = std::make_shared<std::promise<Reply>>();
        std::future<Reply> coming = promise->get_future();
        engine_->request(
            request.at("kind"), std::move(parameters),
            [promise](Reply reply) { promise->set_value(std::move(reply)); }, progress_of(request));
        while (coming.wait_for(look_again) != std::future_status::ready) {
            if (cancelled_id_ == request.at("id").get<std::int64_t>()) {
                engine_->interrupt();
            }
        }
        Reply reply = coming.get();
        if (reply.status == Reply::Status::done && request.at("kind") == "doctor") {
            reply.message.body["copies"] = copies_.summary();
        }
        return reply;
    }

    Link& link_;
    const HostCopies& copies_;
    TemporaryFolder temporary_;
    IncomingFile upload_;
    std::vector<std::string> discarded_;
    std::optional<EngineClient> engine_;
    std::atomic<std::int64_t> cancelled_id_ = -1;
    std::atomic<bool> busy_ = false;
    std::atomic<bool> served_ = false;
    std::atomic<bool> leaving_ = false;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::optional<Json> request_;
    std::thread worker_;
};

}  // namespace

void serve_engine(Link& link, const HostCopies& copies, const std::string& python) {
    EngineRelay relay(link, copies, python);
    while (true) {
        if (std::optional<Message> message = hear_client(link)) {
            relay.take(std::move(*message));
        }
    }
}

}  // namespace graphstep
