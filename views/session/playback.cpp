#include "views/session/playback.h"

#include <QPointer>

#include "views/theme/widgets.h"

namespace graphstep {

void Playback::reset(bool runs_kernels, std::int64_t kept_replay) {
    wanted_ = {.budget_bytes = settings::checkpoint_budget(), .runs_kernels = runs_kernels};
    wanted_.inputs.kept_replays.assign(kept_replay > 0 ? 1 : 0, kept_replay);
    adopt(wanted_);
}

void Playback::adopt(const Scenario& scenario) {
    scenario_ = scenario;
    replay_ = std::min(replay_, scenario.replays - 1);
    failure_.reset();
    ++generation_;
    Q_EMIT scenario_changed();
}

void Playback::change(const std::function<void(Scenario&)>& alter, QObject* context,
                      std::function<void(const QString&)> done) {
    alter(wanted_);
    engine_.request(
        InScenario<TryScenarioRequest>{{}, wanted_}, this,
        [this, tried = wanted_, alive = QPointer(context), done = std::move(done)](const auto& answer) {
            if (tried != wanted_) {
                return;
            }
            if (answer.is_done()) {
                adopt(tried);
            }
            wanted_ = scenario_;
            if (alive && done) {
                done(qt(answer.error));
            }
        });
}

void Playback::set_budget(std::int64_t bytes) {
    wanted_.budget_bytes = scenario_.budget_bytes = bytes;
    adopt(scenario_);
}

void Playback::set_replay(int replay) {
    if (replay >= 0 && replay < scenario_.replays && std::exchange(replay_, replay) != replay) {
        Q_EMIT replay_changed();
    }
}

bool Playback::is_edited_by(ReplayPosition replay_position) const {
    return std::ranges::any_of(
        scenario_.edits, [&](const Edit& edit) { return edit.target.replay_position() <= replay_position; });
}

void Playback::recover_from_fault(const std::string& error, const ErrorDetails& details) {
    const int replay = details.replay.value_or(replay_);
    engine_.search_for_fault(scenario_, replay,
                             [this, error, details, replay, generation = generation_](
                                 const FaultingNode& found, const QString& text) {
                                 const OpId op = found.id != no_id ? found.node.op : details.op;
                                 const QString message = qt(error) + ". " + text;
                                 if (generation == generation_ && op == no_id) {
                                     // A new engine would be asked the same at once, and be lost in the same
                                     // way.
                                     engine_.give_up(message.chopped(1));
                                     return;
                                 }
                                 if (generation == generation_) {
                                     failure_ = {{replay, op}, message.chopped(1), true};
                                 }
                                 engine_.restart();
                                 if (generation == generation_) {
                                     Q_EMIT failure_found();
                                 }
                             });
}

std::optional<KnownFault> Playback::known_fault() const {
    if (!failure_ || !failure_->is_gpu_fault) {
        return std::nullopt;
    }
    return KnownFault{failure_->replay_position.replay, failure_->replay_position.position,
                      failure_->message.toStdString()};
}

bool Playback::note_error(const std::string& error, const ErrorDetails& details) {
    if (details.gpu_fault) {
        recover_from_fault(error, details);
    } else if (!failure_ && details.cause != ErrorDetails::Cause::none) {
        failure_ = {{details.replay.value_or(0), details.op}, qt(error)};
        return true;
    }
    return false;
}

}  // namespace graphstep
