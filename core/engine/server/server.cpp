#include "core/engine/server/server.h"

#include <malloc.h>
#include <spdlog/spdlog.h>

#include "core/base/error.h"
#include "core/base/scope_exit.h"
#include "core/engine/check/checker.h"
#include "core/engine/compiled/kernel_operators.h"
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
            Message result = std::visit(
                [this]<typename Request>(const Request& typed) {
                    return encode_result<typename Request::Result>(serve(typed));
                },
                decode_request(kind.substr(0, kind.find('/')), request.at("parameters")));
            exit_on_gpu_fault({.finished = true});
            channel_.reply({{"type", "result"}, {"result", std::move(result.body)}},
                           std::move(result.payload));
        } catch (const Cancelled&) {
            refuse("cancelled");
        } catch (const ReplayFailure& failure) {
            using enum ErrorDetails::Cause;
            refuse(failure.what(), {std::array{shape, raised, capture}.at(static_cast<int>(failure.cause)),
                                    failure.replay, failure.op});
        } catch (const InputError& error) {
            refuse(error.what());
        } catch (const std::bad_alloc&) {
            refuse("the engine ran out of memory");
        } catch (const std::exception& error) {
            spdlog::debug("{}", error.what());
            refuse(error_summary(error));
        }
    }

private:
    void refuse(const std::string& error, const ErrorDetails& details = {}) {
        exit_on_gpu_fault(details);
        channel_.reply({{"type", "error"}, {"error", error}, {"result", details}});
    }

    /// After a sticky error only a new process can use the GPU, so this one says so and goes.
    void exit_on_gpu_fault(ErrorDetails details) {
        if (const std::optional<GpuError> fault = gpu_fault()) {
            details.gpu_fault = fault->code;
            channel_.reply(
                {{"type", "error"},
                 {"error", fmt::format("the GPU faulted: {} (CUDA error {})", fault->what(), fault->code)},
                 {"result", details}});
            std::_Exit(EXIT_FAILURE);
        }
    }

    DoctorResult serve(const DoctorRequest& /*request*/) { return examine_engine(interpreter_.versions()); }

    NoResult serve(const CheckRequest& request) {
        channel_.set_staged_file(request.file);
        const auto report_saved = [&] { channel_.reply({{"type", "result"}, {"result", Json::object()}}); };
        const std::unique_ptr<Program> program = interpreter_.new_program();
        check(*program, request.options, interpreter_.versions(), request.file, {progress_, report_saved});
        return {};
    }

    ValueComparison serve(const CompareRequest& request) {
        import_modules(request.imports);
        runs_kernels_from_files = request.runs_kernels;
        const ScopeExit restore_settings([&] {
            if (debugger_) {
                apply_settings(debugger_->open().capture().environment);
            }
        });
        // The left one is opened last, so that its settings are in force.
        OpenCapture right(request.right, progress_);
        OpenCapture left(request.left, progress_);
        return compare_captures(left, right, request, progress_);
    }

    OpenResult serve(const OpenRequest& request) {
        debugger_.reset();
        // A check leaves the heap as large as the model made it.
        ::malloc_trim(0);
        import_modules(imports_ = request.imports);
        InputChoice inputs;
        inputs.kept_replays.assign(request.kept_replay > 0 ? 1 : 0, request.kept_replay);
        debugger_.emplace(request.file, inputs, interpreter_.expressions(), progress_);
        return {debugger_->open().capture().on_gpu() && !why_gpu_is_virtual().empty()};
    }

    template <typename Request>
    Request::Result serve(const InScenario<Request>& asked) {
        if (!debugger_) {
            throw InputError("the engine has no capture open");
        }
        runs_kernels_from_files = asked.scenario.runs_kernels;
        if constexpr (requires { asked.request.staged; }) {
            channel_.set_staged_file(asked.request.staged);
        }
        debugger_->configure(asked.scenario);
        if (const std::optional<KnownFault>& fault = asked.known_fault) {
            debugger_->expect_failure(
                {{ReplayError::Cause::raised, fault->op, fault->message}, fault->replay});
        }
        return DebugRequests{*debugger_, imports_, progress_}.serve(asked.request);
    }

    void import_modules(const std::vector<std::string>& modules) {
        for (const std::string& module : modules) {
            interpreter_.import(module);
        }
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
