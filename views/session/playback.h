#pragma once

#include "core/protocol/scenario.h"
#include "views/session/replay_engine.h"

namespace graphstep {

/// Which values the panels show: the scenario, and one of its replays. All requests for values go through it.
class Playback : public QObject {
    Q_OBJECT

public:
    /// An op that cannot be replayed under this scenario.
    struct Failure {
        Moment moment;
        QString message;
        /// Running into it again would cost another engine.
        bool ruins_gpu = false;
    };

    explicit Playback(ReplayEngine& engine) : engine_(engine) {}

    /// Back to the captured inputs, for a new document.
    void reset();
    const Scenario& scenario() const { return scenario_; }
    /// The engine tries the change first. `done` gets its objection, if any, and then nothing has changed.
    void change(const std::function<void(Scenario&)>& alter, QObject* context,
                std::function<void(const QString&)> done = {});
    void set_budget(std::int64_t bytes);

    int replay() const { return replay_; }
    void set_replay(int replay);
    /// Whether a what-if has been made by then.
    bool is_edited_by(Moment moment) const;
    /// The one that a request has run into, if any has.
    const std::optional<Failure>& failure() const { return failure_; }

    /// Replaces any earlier request of this kind from this context. The reply is dropped if the scenario
    /// has changed meanwhile.
    void request(const std::string& kind, Json parameters, QObject* context,
                 std::function<void(const Reply&)> on_reply);

Q_SIGNALS:
    void scenario_changed();
    void replay_changed();
    void failure_found();
    /// What the engine's checkpoints hold.
    void memory_reported(std::int64_t bytes);

private:
    void adopt(const Scenario& scenario);
    void recover_from_fault(const Reply& reply);

    ReplayEngine& engine_;
    Scenario scenario_;
    /// With the changes that the engine has not yet accepted.
    Scenario wanted_;
    int replay_ = 0;
    int generation_ = 0;
    std::optional<Failure> failure_;
};

}  // namespace graphstep
