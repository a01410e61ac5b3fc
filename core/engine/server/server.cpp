#include "core/engine/server/server.h"

#include <spdlog/spdlog.h>

#include "core/base/error.h"
#include "core/base/scope_exit.h"
#include "core/engine/check/checker.h"
#include "core/engine/inspect/tensor_queries.h"
#include "core/engine/server/channel.h"
#include "core/engine/server/compare_request.h"
#include "core/engine/server/replay_request.h"
#include "core/engine/values/names.h"
#include "core/engine/values/settings.h"

namespace graphstep {
namespace {

class Server {
public:
    Server(Interpreter& interpreter, Channel& channel)
        : interpreter_(interpreter),
          channel_(channel),
          progress_(std::bind_front(&Channel::progress, &channel)) {}

    void answer(const Json& request) {
        try {
            Message result = dispatch(request.at("kind"), request.at("parameters"));
            channel_.reply({{"type", "result"}, {"result", std::move(result.body)}},
                           std::move(result.payload));
        } catch (const Cancelled&) {
            channel_.reply({{"type", "error"}, {"error", "cancelled"}});
        } catch (const InputError& error) {
            channel_.reply({{"type", "error"}, {"error", error.what()}});
        } catch (const std::exception& error) {
            spdlog::debug("{}", error.what());
            channel_.reply({{"type", "error"}, {"error", error_summary(error)}});
        }
    }

private:
    Message dispatch(const std::string& kind, const Json& parameters) {
        if (kind == "check") {
            return {check_target(parameters)};
        }
        if (kind == "open") {
            return {open(parameters)};
        }
        if (kind == "compare") {
            return {compare(parameters)};
        }
        if (!open_) {
            throw InputError("the engine has no capture open");
        }
        if (kind == "replay") {
            channel_.set_staged_file(parameters.at("save").get<std::string>());
            return {replay_to_file(*open_, parameters, progress_)};
        }
        if (kind == "statistics") {
            return {statistics_of(select(parameters))};
        }
        if (kind == "cells") {
            return {cells_of(select(parameters), parameters.at("window"))};
        }
        throw InputError("the engine knows no request named {}", kind);
    }

    Json check_target(const Json& parameters) {
        const std::string file = parameters.at("file");
        channel_.set_staged_file(file);
        const auto report_rescue = [&] { channel_.reply({{"type", "result"}, {"result", Json::object()}}); };
        const std::unique_ptr<Program> program = interpreter_.new_program();
        check(*program, parameters.at("options"), interpreter_.versions(), file, {progress_, report_rescue});
        return Json::object();
    }

    void import_modules(const Json& parameters) {
        for (const Json& module : parameters.at("imports")) {
            interpreter_.import(module);
        }
    }

    Json compare(const Json& parameters) {
        import_modules(parameters);
        const ScopeExit restore_settings([&] {
            if (open_) {
                apply_settings(open_->capture().environment);
            }
        });
        // The left one is opened last, so that its settings are in force.
        const OpenCapture right(parameters.at("right").get<std::string>(), progress_);
        const OpenCapture left(parameters.at("left").get<std::string>(), progress_);
        return compare_captures(left, right, progress_);
    }

    Json open(const Json& parameters) {
        open_.reset();
        import_modules(parameters);
        open_.emplace(parameters.at("file").get<std::string>(), progress_);
        return Json::object();
    }

    at::Tensor select(const Json& parameters) {
        const TensorQuery query = parameters.at("query");
        return select_values(open_->seek(query.position, progress_), query);
    }

    Interpreter& interpreter_;
    Channel& channel_;
    ReportProgress progress_;
    std::optional<OpenCapture> open_;
};

}  // namespace

void serve(Interpreter& interpreter, int input, int output) {
    // Its thread may still be reading while the process exits.
    static auto* const channel = new Channel(input, output);
    Server server(interpreter, *channel);
    channel->send({{{"type", "ready"}, {"protocol", protocol_version}}});
    while (const std::optional<Json> request = channel->next_request()) {
        server.answer(*request);
    }
}

}  // namespace graphstep
