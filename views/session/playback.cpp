#include "views/session/playback.h"

#include <QPointer>

#include "views/theme/widgets.h"

namespace graphstep {

void Playback::reset() {
    wanted_ = {.budget_bytes = settings::checkpoint_budget()};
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
        "prepare", {{"scenario", wanted_}}, this,
        [this, tried = wanted_, alive = QPointer(context), done = std::move(done)](const Reply& reply) {
            if (tried != wanted_) {
                return;
            }
            if (reply.status == Reply::Status::done) {
                adopt(tried);
            }
            wanted_ = scenario_;
            if (alive && done) {
                done(qt(reply.error));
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

bool Playback::is_edited_by(Moment moment) const {
    return std::ranges::any_of(scenario_.edits,
                               [&](const Edit& edit) { return edit.target.moment() <= moment; });
}

void Playback::recover_from_fault(const Reply& reply) {
    const int replay = reply.message.body.value("replay", replay_);
    engine_.search_for_fault(
        scenario_, replay,
        [this, reply, replay, generation = generation_](const FaultingNode& found, const QString& text) {
            const OpId op = found.id != no_id ? found.node.op : reply.message.body.value("op", no_id);
            const QString message = qt(reply.error) + ". " + text;
            if (generation == generation_ && op == no_id) {
                // A new engine would be asked the same at once, and be lost in the same way.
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

void Playback::request(const std::string& kind, Json parameters, QObject* context,
                       std::function<void(const Reply&)> on_reply) {
    parameters["scenario"] = scenario_;
    if (failure_ && failure_->ruins_gpu) {
        parameters["known_fault"] = {{"replay", failure_->moment.replay},
                                     {"op", failure_->moment.position},
                                     {"message", failure_->message.toStdString()}};
    }
    engine_.request(fmt::format("{}/{}", kind, fmt::ptr(context)), std::move(parameters), context,
                    [this, generation = generation_, on_reply = std::move(on_reply)](const Reply& reply) {
                        if (generation != generation_) {
                            return;
                        }
                        if (lost_the_gpu(reply)) {
                            recover_from_fault(reply);
                            on_reply(reply);
                            return;
                        }
                        const Json& body = reply.message.body;
                        const bool is_news = !failure_ && body.contains("cause");
                        if (is_news) {
                            failure_ = {{body.at("replay"), body.at("op")}, qt(reply.error)};
                        }
                        if (body.contains("effort")) {
                            Q_EMIT memory_reported(body.at("effort").at("checkpoint_bytes"));
                        }
                        on_reply(reply);
                        if (is_news) {
                            Q_EMIT failure_found();
                        }
                    });
}

}  // namespace graphstep
