#include "core/engine/server/server.h"

#include <malloc.h>
#include <spdlog/spdlog.h>

#include "core/base/error.h"
#include "core/base/scope_exit.h"
#include "core/engine/check/checker.h"
#include "core/engine/server/channel.h"
#include "core/engine/server/compare_request.h"
#include "core/engine/server/debug_requests.h"
#include "core/engine/server/doctor_request.h"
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
            // What follows a slash only tells the client which requests replace one another.
            const std::string kind = request.at("kind");
            Message result = dispatch(kind.substr(0, kind.find('/')), request.at("parameters"));
            reply({{"type", "result"}, {"result", std::move(result.body)}}, std::move(result.payload));
        } catch (const Cancelled&) {
            reply({{"type", "error"}, {"error", "cancelled"}});
        } catch (const ReplayFailure& failure) {
            const char* cause = std::array{"shape", "raised", "capture"}.at(static_cast<int>(failure.cause));
            reply({{"type", "error"},
                   {"error", failure.what()},
                   {"result", {{"replay", failure.replay}, {"op", failure.op}, {"cause", cause}}}});
        } catch (const InputError& error) {
            reply({{"type", "error"}, {"error", error.what()}});
        } catch (const std::bad_alloc&) {
            reply({{"type", "error"}, {"error", "the engine ran out of memory"}});
        } catch (const std::exception& error) {
            spdlog::debug("{}", error.what());
            reply({{"type", "error"}, {"error", error_summary(error)}});
        }
    }

private:
    /// After a sticky error only a new process can use the GPU, so this one says so and goes.
    void reply(Json body, std::string payload = {}) {
        const std::optional<GpuError> fault = gpu_fault();
        if (!fault) {
            channel_.reply(std::move(body), std::move(payload));
            return;
        }
        Json result = body.at("type") == "error" ? body.value("result", Json::object()) : Json::object();
        result.update({{"gpu_fault", fault->code}, {"finished", body.at("type") == "result"}});
        channel_.reply(
            {{"type", "error"},
             {"error", fmt::format("the GPU faulted: {} (CUDA error {})", fault->what(), fault->code)},
             {"result", result}});
        std::_Exit(EXIT_FAILURE);
    }

    Message dispatch(const std::string& kind, const Json& parameters) {
        if (kind == "doctor") {
            return {examine_engine(interpreter_.versions())};
        }
        if (kind == "check") {
            return {check_target(parameters)};
        }
        if (kind == "open") {
            Json opened = open(parameters);
            opened["on_virtual_gpu"] = debugger_->open().capture().on_gpu() && !why_gpu_is_virtual().empty();
            return {opened};
        }
        if (kind == "compare") {
            return {compare(parameters)};
        }
        if (!debugger_) {
            throw InputError("the engine has no capture open");
        }
        if (parameters.contains("staged")) {
            channel_.set_staged_file(parameters.at("staged").get<std::string>());
        }
        return answer_debug_request(*debugger_, kind, parameters, imports_, progress_);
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
            if (debugger_) {
                apply_settings(debugger_->open().capture().environment);
            }
        });
        // The left one is opened last, so that its settings are in force.
        const OpenCapture right(parameters.at("right").get<std::string>(), progress_);
        OpenCapture left(parameters.at("left").get<std::string>(), progress_);
        return compare_captures(left, right, progress_);
    }

    Json open(const Json& parameters) {
        debugger_.reset();
        // A check leaves the heap as large as the model made it.
        ::malloc_trim(0);
        import_modules(parameters);
        imports_ = parameters.at("imports").get<std::vector<std::string>>();
        debugger_.emplace(parameters.at("file").get<std::string>(), progress_);
        return Json::object();
    }

    Interpreter& interpreter_;
    Channel& channel_;
    ReportProgress progress_;
    std::optional<Debugger> debugger_;
    std::vector<std::string> imports_;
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
