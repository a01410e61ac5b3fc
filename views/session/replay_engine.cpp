#include "views/session/replay_engine.h"

#include "core/base/error.h"
#include "views/theme/widgets.h"

namespace graphstep {

void ReplayEngine::open(DocumentPtr document, std::unique_ptr<EngineLink> link) {
    document_ = std::move(document);
    link_.reset();
    Q_EMIT progressed({}, 0);
    if (!document_ || !document_->run().has_state) {
        set_state(document_ ? State::unavailable : State::idle, "this capture holds no tensors");
        return;
    }
    try {
        link_ = link ? std::move(link) : std::make_unique<EngineLink>(settings.python);
    } catch (const InputError& error) {
        set_state(State::unavailable, qt(error.what()));
        return;
    }
    connect(link_.get(), &EngineLink::printed, this, &ReplayEngine::printed);
    connect(link_.get(), &EngineLink::progressed, this, &ReplayEngine::progressed);
    connect(link_.get(), &EngineLink::ended, this, [this](const QString& how) {
        if (state_ == State::ready) {
            set_state(State::died, how);
        }
    });
    link_->request("open", {{"file", document_->file}, {"imports", settings.imports}}, this,
                   [this](const Reply& reply) {
                       set_state(reply.status == Reply::Status::done   ? State::ready
                                 : reply.status == Reply::Status::died ? State::died
                                                                       : State::unavailable,
                                 qt(reply.error));
                   });
    set_state(State::starting);
}

void ReplayEngine::request(const std::string& kind, Json parameters, QObject* context,
                           std::function<void(Reply)> on_reply) {
    if (state_ == State::starting || state_ == State::ready) {
        link_->request(kind, std::move(parameters), context,
                       [this, on_reply = std::move(on_reply)](Reply reply) {
                           if (state_ == State::unavailable) {
                               reply.error = problem_.toStdString();
                           }
                           on_reply(std::move(reply));
                       });
    } else {
        on_reply({Reply::Status::refused, problem_.toStdString()});
    }
}

void ReplayEngine::interrupt() {
    if (state_ == State::ready) {
        link_->client()->interrupt();
    }
}

void ReplayEngine::set_state(State state, const QString& problem) {
    state_ = state;
    problem_ = problem;
    Q_EMIT state_changed();
}

}  // namespace graphstep
