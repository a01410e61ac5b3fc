#include "views/capture/capture_job.h"

#include <spdlog/spdlog.h>

#include "core/base/text.h"
#include "core/protocol/check_job.h"
#include "core/trace/describe.h"
#include "views/session/background.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

bool leaves_engine_usable(const Capture& capture) {
    // After saving a crashed or hung model, or losing its GPU, the engine is on its way out.
    const std::string first_rule = capture.findings.empty() ? "" : capture.findings.front().rule;
    if (first_rule == "crash" || first_rule == "timeout" || capture.gpu.fault.code != 0) {
        return false;
    }
    // Only a new process is sure to be over a failed stream capture, but only this one knows custom ops.
    return std::ranges::all_of(capture.gpu.trials, &GraphTrial::captured) || has_custom_ops(capture.symbols);
}

}  // namespace

CaptureJob::CaptureJob(const CheckOptions& options, const std::string& python, const Host& host)
    : link_(std::make_unique<EngineLink>(python, host)) {
    spdlog::info("capturing {} in {}", one_line(options.target), one_line(options.folder));
    connect(link_.get(), &EngineLink::printed, this, &CaptureJob::printed);
    const auto report = on_ui_thread<Progress>(
        this, [this](const Progress& progress) { Q_EMIT progressed(qt(progress.stage), progress.fraction); });
    in_background(
        this,
        [client = link_->client(), options, report, cancelled = cancelled_]() -> DocumentPtr {
            auto scratch = std::make_shared<TemporaryFolder>();
            const std::filesystem::path file = scratch->path() / "capture.gstep";
            return run_check(*client, options, file, report, [&] { return cancelled->load(); })
                       ? Document::load(file, scratch)
                       : nullptr;
        },
        [this](const DocumentPtr& document) {
            if (!document) {
                return;
            }
            spdlog::info("captured {}: {}", count_text(document->op_count(), "op"),
                         verdict_title(document->capture.verdict));
            if (!leaves_engine_usable(document->capture)) {
                link_.reset();
            }
            Q_EMIT finished(document);
        },
        [this](const QString& error) {
            spdlog::warn("nothing was captured: {}", one_line(error.toStdString()));
            Q_EMIT refused(error);
        });
}

CaptureJob::~CaptureJob() {
    *cancelled_ = true;
}

std::unique_ptr<EngineLink> CaptureJob::take_engine() {
    return std::move(link_);
}

}  // namespace graphstep
