#pragma once

#include "core/protocol/fault_search.h"
#include "views/session/document.h"
#include "views/session/engine_link.h"
#include "views/session/settings.h"

namespace graphstep {

/// Keeps an engine with the current document open in it, so that panels can ask for values.
class ReplayEngine : public QObject {
    Q_OBJECT

public:
    enum class State {
        idle,  ///< no document
        starting,
        ready,
        unavailable,  ///< the file or this machine cannot replay; everything else still works
        died,
        recovering,   ///< the GPU has faulted, and the node is being looked for
        unconnected,  ///< its host has not been agreed to, or has not been reached
    };

    /// `link` is the engine that made the capture, if it is still there; it knows the model's custom ops.
    void open(DocumentPtr document, std::unique_ptr<EngineLink> link, std::int64_t kept_replay = 0);
    /// Hands over the engine for `open`, if it works and is the one that `next` would get. Otherwise null.
    std::unique_ptr<EngineLink> take_link_for(const Document& next);
    bool can_answer() const { return state_ == State::starting || state_ == State::ready; }
    void restart() { open(document_, nullptr); }
    /// Answered with a refusal unless the state is `starting` or `ready`. It replaces any earlier request of
    /// the same kind and `tag`.
    template <typename Request>
    void request(const Request& request, QObject* context,
                 std::type_identity_t<std::function<void(const Answer<Request>&)>> on_answer,
                 const std::string& tag = {}) {
        send(std::string(Request::kind) + "/" + tag, request, context,
             [on_answer = std::move(on_answer)](const Reply& reply) { on_answer(Answer<Request>(reply)); });
    }
    /// Leaves an engine that is still starting alone.
    void interrupt();

    /// After the engine has lost its GPU. `done` is dropped if another document is opened or the engine
    /// restarted first.
    void search_for_fault(const Scenario& scenario, int replay,
                          std::function<void(const FaultingNode&, const QString&)> done);
    void give_up(const QString& why) { set_state(State::died, why); }

    /// The capture has been saved, so a host's copy of it is to outlast the window.
    void keep_host_copy() { saved_ = true; }

    ~ReplayEngine() override;
    /// Where the engine runs, or was last tried.
    const Host& host() const { return host_; }
    bool waits_for_host(const DocumentPtr& shown) const {
        return shown == document_ && state_ == State::unconnected;
    }
    State state() const { return state_; }
    /// The capture is a GPU's, and the CPU's kernels replay it.
    bool is_on_virtual_gpu() const { return state_ == State::ready && on_virtual_gpu_; }
    /// Why it is unavailable, or how it died.
    const QString& problem() const { return problem_; }

    EngineSettings settings;

Q_SIGNALS:
    void state_changed();
    void printed(const QString& text);
    void progressed(const QString& stage, double fraction);

private:
    void send(const std::string& kind, const AnyRequest& request, QObject* context,
              std::function<void(Reply)> on_reply);
    Host chosen_host() const;
    void discard_unsaved_copy();
    void set_state(State state, const QString& problem = {});

    DocumentPtr document_;
    std::unique_ptr<EngineLink> link_;
    Host host_;
    bool saved_ = false;
    State state_ = State::idle;
    bool on_virtual_gpu_ = false;
    QString problem_;
    std::shared_ptr<std::atomic<bool>> searching_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace graphstep
