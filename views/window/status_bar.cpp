#include "views/window/status_bar.h"

#include <QLabel>
#include <QProgressBar>
#include <QPushButton>

#include <array>

#include "core/base/text.h"
#include "views/theme/widgets.h"

namespace graphstep {

StatusBar::StatusBar(Session& session) {
    engine_status_ = plain_label({}, "muted");
    engine_status_->setObjectName("engine_status");
    progress_ = new QProgressBar;
    progress_->setTextVisible(false);
    progress_->setFixedSize(140, 8);
    progress_->hide();
    cancel_ = new QPushButton("Cancel");
    cancel_->setObjectName("cancel_loading");
    cancel_->hide();
    addPermanentWidget(progress_);
    addPermanentWidget(cancel_);
    addPermanentWidget(run_status_ = plain_label({}, "muted"));
    addPermanentWidget(memory_status_ = plain_label({}, "muted"));
    addPermanentWidget(engine_status_);
    connect(&session.playback(), &Playback::memory_reported, this, [this, &session](std::int64_t bytes) {
        memory_status_->setText(qt(fmt::format("Checkpoints {} of {} ·", bytes_text(bytes),
                                               bytes_text(session.playback().scenario().budget_bytes))));
    });
    ReplayEngine& engine = session.engine();
    connect(&engine, &ReplayEngine::state_changed, this, [this, &engine] { show_engine(engine); });
    connect(&engine, &ReplayEngine::progressed, this, &StatusBar::show_progress);
}

void StatusBar::show_engine(const ReplayEngine& engine) {
    memory_status_->clear();
    const QString state =
        std::array{"",          "Engine starting", "Engine ready", "No replay", "Engine stopped",
                   "GPU fault", "Not connected"}
            .at(static_cast<int>(engine.state()));
    const bool on_host = engine.host() && engine.state() != ReplayEngine::State::unconnected;
    engine_status_->setText(state + (on_host ? " on " + qt_line(engine.host().name) : "") +
                            (engine.is_on_virtual_gpu() ? ": virtual GPU, CPU kernels" : ""));
}

void StatusBar::show_progress(const QString& stage, double fraction) {
    constexpr int steps = 1000;
    if (!stage.isEmpty()) {
        showMessage(stage + "…");
    } else if (!progress_->isHidden()) {
        clearMessage();
    }
    progress_->setVisible(!stage.isEmpty());
    progress_->setRange(0, fraction < 0 ? 0 : steps);
    progress_->setValue(static_cast<int>(fraction * steps));
}

}  // namespace graphstep
