#include "views/window/capture_controller.h"

#include "views/capture/capture_dialog.h"
#include "views/host/connect_dialog.h"
#include "views/start/recent.h"
#include "views/window/unsaved_work.h"
#include "views/window/workspace.h"

namespace graphstep {

namespace {

bool is_repeat_of(const DocumentPtr& earlier, const CheckOptions& options) {
    return earlier && earlier->capture.options.made_by == RecordingSource::check &&
           earlier->capture.options.target == options.target &&
           earlier->capture.options.folder == options.folder;
}

}  // namespace

CaptureController::CaptureController(const WindowParts& parts, FileOpener& opener)
    : parts_(parts), opener_(opener) {
    connect(&parts.session.engine(), &ReplayEngine::state_changed, this, &CaptureController::follow_engine);
    connect(&parts.pages, &Pages::front_changed, this, &CaptureController::offer_connection);
}

void CaptureController::capture(const CheckOptions& options, bool at_once) {
    const EngineSettings& engines = parts_.session.engine().settings;
    CheckOptions offered = options.target.empty() && !engines.host ? last_capture_options() : options;
    if (options.target.empty() && engines.host) {
        offered.remote = {engines.host.name, engines.host.python};
        offered.folder = engines.host.folder;
    }
    auto* dialog = new CaptureDialog(offered, engines.python, &parts_.window);
    parts_.pages.workspace().clear_output();
    connect(dialog, &CaptureDialog::printed, &parts_.pages.workspace(), &Workspace::append_output);
    connect(dialog, &CaptureDialog::captured, this, [this, dialog](const DocumentPtr& document) {
        const DocumentPtr earlier = parts_.session.document();
        const bool repeats = is_repeat_of(earlier, document->capture.options);
        add_recent(dialog->entered());
        opener_.cancel_loading();
        opener_.close_imports();
        if (const Host host = dialog->host()) {
            parts_.session.engine().settings.agreed_hosts[host.name] = host;
        } else {
            parts_.session.engine().settings.python = dialog->python();
        }
        parts_.session.open(document, dialog->take_engine(), repeats ? earlier : nullptr);
    });
    // A capture that is repeated is kept as the previous one.
    dialog->confirm = [this](const CheckOptions& entered, std::function<void()> start) {
        is_repeat_of(parts_.session.document(), entered) ? start()
                                                         : opener_.unsaved().confirm(std::move(start));
    };
    dialog->open();
    // A capture may come from anyone, so a host that it names is shown before it is used.
    if (at_once &&
        (options.remote.host.empty() || engines.allows(options.remote.host, options.remote.python))) {
        dialog->start();
    }
}

void CaptureController::follow_engine() {
    ReplayEngine& engine = parts_.session.engine();
    if (engine.state() == ReplayEngine::State::died) {
        parts_.notice.report(
            "Tensors cannot be shown, because " + engine.problem() + ". The capture is unharmed.",
            engine.host() ? "Reconnect" : "Restart Engine", [&engine] { engine.restart(); });
    }
    offer_connection();
}

void CaptureController::offer_connection() {
    ReplayEngine& engine = parts_.session.engine();
    if (engine.waits_for_host(parts_.session.document()) && !parts_.pages.is_run_in_front()) {
        parts_.notice.report(
            "Values need a connection: " + engine.problem() + (engine.problem().endsWith('.') ? "" : "."),
            "Connect…", [this, &engine] {
                connect(ask_to_connect(engine, parts_.session.document()->capture.options, &parts_.window),
                        &QDialog::rejected, this, &CaptureController::offer_connection);
            });
    }
}

}  // namespace graphstep
