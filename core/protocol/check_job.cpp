#include "core/protocol/check_job.h"

#include <spdlog/spdlog.h>

#include "core/base/error.h"
#include "core/base/installation.h"
#include "core/io/capture_file.h"
#include "core/io/files.h"

namespace graphstep {
namespace {

void record_death(const std::filesystem::path& file, const CheckOptions& options, const std::string& how) {
    Capture capture{.options = options, .environment = {.graphstep = version()}};
    try {
        // Opening it for writing rolls back a commit that the engine did not finish.
        Database(file, Database::Access::write).integer("PRAGMA user_version");
        capture = CaptureReader(file).read();
    } catch (const std::runtime_error& error) {
        spdlog::debug("the engine had saved nothing: {}", error.what());
        std::filesystem::resize_file(file, 0);
    }
    capture.verdict = Verdict::failed;
    capture.findings.push_back(
        {.rule = "crash",
         .message = fmt::format("The process ended without warning: {}.", how),
         .fix = "Look for a call to os._exit or a kill signal; signal 9 usually means that memory ran out."});
    CaptureWriter(file).commit(capture);
}

}  // namespace

std::optional<Capture> run_check(EngineClient& engine, const CheckOptions& options,
                                 const std::filesystem::path& output,
                                 const EngineClient::OnProgress& on_progress,
                                 const std::function<bool()>& cancelled) {
    require_replaceable_by_capture(output);
    StagedFile staged(output);
    const Reply reply =
        engine.call("check", {{"options", options}, {"file", staged.path()}}, on_progress, cancelled);
    if (reply.status == Reply::Status::superseded || (cancelled && cancelled())) {
        return std::nullopt;
    }
    if (reply.status == Reply::Status::refused) {
        throw InputError("{}", reply.error);
    }
    if (reply.status == Reply::Status::died) {
        record_death(staged.path(), options, reply.error);
    }
    Capture capture = CaptureReader(staged.path()).read();
    staged.commit();
    return capture;
}

}  // namespace graphstep
