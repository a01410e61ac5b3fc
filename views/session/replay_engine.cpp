#include "views/session/replay_engine.h"

#include <spdlog/spdlog.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "views/session/background.h"
#include "views/theme/widgets.h"

namespace graphstep {

ReplayEngine::~ReplayEngine() {
    *searching_ = false;
    discard_unsaved_copy();
}

void ReplayEngine::discard_unsaved_copy() {
    if (link_ && document_->scratch && !saved_ && !document_->capture.options.remote.file.empty()) {
        link_->client()->discard_on_host(document_->capture.options.remote.file);
    }
}

Host ReplayEngine::chosen_host() const {
    const Remote& remote = document_->capture.options.remote;
    if (const auto agreed = settings.agreed_hosts.find(remote.host);
        agreed != settings.agreed_hosts.end() &&
        (!remote.file.empty() || (settings.host && !document_->scratch))) {
        return agreed->second;
    }
    return document_->scratch ? Host() : settings.host;
}

void ReplayEngine::open(DocumentPtr document, std::unique_ptr<EngineLink> link, std::int64_t kept_replay) {
    if (document != document_) {
        discard_unsaved_copy();
        saved_ = false;
    }
    document_ = std::move(document);
    link_.reset();
    *searching_ = false;
    Q_EMIT progressed({}, 0);
    host_ = {};
    const Remote remote = document_ ? document_->capture.options.remote : Remote();
    if (!document_ || (!document_->run().has_state && remote.file.empty())) {
        set_state(document_ ? State::unavailable : State::idle, "this capture holds no tensors");
        return;
    }
    host_ = link ? link->client()->host() : chosen_host();
    if (!host_ && !remote.file.empty()) {
        set_state(State::unconnected, "this capture's tensors are on " + qt_line(remote.host));
        return;
    }
    const State without_engine = host_ ? State::unconnected : State::unavailable;
    try {
        link_ = link ? std::move(link) : std::make_unique<EngineLink>(settings.python, host_);
    } catch (const InputError& error) {
        set_state(without_engine, qt(error.what()));
        return;
    }
    connect(link_.get(), &EngineLink::printed, this, &ReplayEngine::printed);
    connect(link_.get(), &EngineLink::progressed, this, &ReplayEngine::progressed);
    connect(link_.get(), &EngineLink::ended, this, [this](const QString& how) {
        if (state_ == State::ready) {
            set_state(State::died, how);
        }
    });
    link_->request("open", OpenRequest{document_->file, settings.imports, kept_replay}, this,
                   [this, without_engine](const Reply& reply) {
                       const Answer<OpenRequest> answer(reply);
                       on_virtual_gpu_ = answer.result.on_virtual_gpu;
                       set_state(answer.is_done()                       ? State::ready
                                 : answer.status == Reply::Status::died ? State::died
                                                                        : without_engine,
                                 qt(answer.error));
                   });
    set_state(State::starting);
}

std::unique_ptr<EngineLink> ReplayEngine::take_link_for(const Document& next) {
    if (!can_answer() || document_->scratch || next.file.parent_path() != document_->file.parent_path() ||
        next.capture.options.remote.host != document_->capture.options.remote.host) {
        return nullptr;
    }
    interrupt();
    link_->disconnect(this);
    state_ = State::idle;
    return std::move(link_);
}

void ReplayEngine::send(const std::string& kind, const AnyRequest& request, QObject* context,
                        std::function<void(Reply)> on_reply) {
    if (can_answer()) {
        link_->request(kind, request, context, [this, on_reply = std::move(on_reply)](Reply reply) {
            if (state_ == State::unavailable || state_ == State::unconnected) {
                reply.error = problem_.toStdString();
            }
            on_reply(std::move(reply));
        });
    } else {
        on_reply({Reply::Status::refused, problem_.toStdString()});
    }
}

void ReplayEngine::search_for_fault(const Scenario& scenario, int replay,
                                    std::function<void(const FaultingNode&, const QString&)> done) {
    if (!link_ || *searching_) {
        return;
    }
    searching_ = std::make_shared<std::atomic<bool>>(true);
    const auto report =
        on_ui_thread<Progress>(this, [this, searching = searching_](const Progress& progress) {
            if (*searching) {
                Q_EMIT progressed(qt(progress.stage), progress.fraction);
            }
        });
    const auto finish = [this, searching = searching_, done = std::move(done)](const FaultingNode& found) {
        if (searching->exchange(false)) {
            Q_EMIT progressed({}, 0);
            done(found, qt(fault_text(document_->capture, found)));
        }
    };
    // The document keeps a temporary file in place.
    in_background(
        this,
        [document = document_, engines = link_->client()->quiet_options(), report, searching = searching_,
         launch = SuspectLaunch{document_->file, settings.imports, scenario, replay}] {
            return find_faulting_node(engines, launch, report, [&] { return !*searching; });
        },
        finish, [finish](const QString& error) { finish({.problem = error.toStdString()}); });
    set_state(State::recovering, "the GPU has faulted, and the kernel that did it is being looked for");
}

void ReplayEngine::interrupt() {
    if (state_ == State::ready) {
        link_->client()->interrupt();
    }
}

void ReplayEngine::set_state(State state, const QString& problem) {
    if (state == State::ready) {
        spdlog::info("the engine is ready");
    } else if (state != State::idle && state != State::starting) {
        spdlog::log(state == State::died ? spdlog::level::err : spdlog::level::info, "no values, because {}",
                    one_line(problem.toStdString()));
    }
    state_ = state;
    problem_ = problem;
    Q_EMIT state_changed();
}

}  // namespace graphstep
