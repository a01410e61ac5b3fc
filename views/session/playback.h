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
        ReplayPosition replay_position;
        QString message;
        /// If so, running the op again would cost another engine.
        bool is_gpu_fault = false;
    };

    explicit Playback(ReplayEngine& engine) : engine_(engine) {}

    /// For a new document. With a `kept_replay` of 0, it takes the captured inputs.
    void reset(bool runs_kernels, std::int64_t kept_replay);
    const Scenario& scenario() const { return scenario_; }
    /// The engine tries the change first. `done` gets its objection, if any, and then nothing has changed.
    void change(const std::function<void(Scenario&)>& alter, QObject* context,
                std::function<void(const QString&)> done = {});
    bool is_changing() const { return wanted_ != scenario_; }
    void set_budget(std::int64_t bytes);

    int replay() const { return replay_; }
    void set_replay(int replay);
    /// Whether a what-if has been made by then.
    bool is_edited_by(ReplayPosition replay_position) const;
    /// The one that a request has run into, if any has.
    const std::optional<Failure>& failure() const { return failure_; }

    /// Replaces any earlier request of this kind from this context. The reply is dropped if the scenario
    /// has changed meanwhile.
    template <typename Request>
    void request(const Request& request, QObject* context,
                 std::type_identity_t<std::function<void(const Answer<InScenario<Request>>&)>> on_answer) {
        const auto take = [this, generation = generation_,
                           on_answer = std::move(on_answer)](const auto& answer) {
            if (generation != generation_) {
                return;
            }
            const bool is_new_failure = note_error(answer.error, answer.details);
            if constexpr (std::same_as<Request, StatisticsRequest>) {
                if (answer.is_done()) {
                    Q_EMIT memory_reported(answer.result.effort.checkpoint_bytes);
                }
            }
            on_answer(answer);
            if (is_new_failure) {
                Q_EMIT failure_found();
            }
        };
        engine_.request(InScenario<Request>{request, scenario_, known_fault()}, context, take,
                        fmt::format("{}", fmt::ptr(context)));
    }

Q_SIGNALS:
    void scenario_changed();
    void replay_changed();
    void failure_found();
    /// What the engine's checkpoints hold.
    void memory_reported(std::int64_t bytes);

private:
    void adopt(const Scenario& scenario);
    std::optional<KnownFault> known_fault() const;
    /// Returns whether it has set `failure_`.
    bool note_error(const std::string& error, const ErrorDetails& details);
    void recover_from_fault(const std::string& error, const ErrorDetails& details);

    ReplayEngine& engine_;
    Scenario scenario_;
    /// With the changes that the engine has not yet accepted.
    Scenario wanted_;
    int replay_ = 0;
    int generation_ = 0;
    std::optional<Failure> failure_;
};

}  // namespace graphstep
