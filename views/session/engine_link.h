#pragma once

#include <QObject>

#include <memory>

#include "core/protocol/engine_client.h"

namespace graphstep {

/// One engine process, heard from on the UI thread. Nothing here waits for it.
class EngineLink : public QObject {
    Q_OBJECT

public:
    /// On the host if there is one. Throws `InputError` if the interpreter, or ssh, cannot be started.
    EngineLink(const std::string& python, const Host& host);
    ~EngineLink() override;

    /// `on_reply` is dropped if `context` goes first, or if a newer request of the same kind replaces this
    /// one.
    void request(const std::string& kind, const AnyRequest& request, QObject* context,
                 std::function<void(Reply)> on_reply);
    /// For jobs on other threads.
    const std::shared_ptr<EngineClient>& client() const { return client_; }

Q_SIGNALS:
    void printed(const QString& text);
    void ended(const QString& how);
    /// An empty stage means that nothing is under way.
    void progressed(const QString& stage, double fraction);

private:
    std::shared_ptr<EngineClient> client_;
};

}  // namespace graphstep
