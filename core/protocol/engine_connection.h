#pragma once

#include <memory>

#include "core/protocol/engine_client.h"

namespace graphstep {

/// The way to one engine. Only `listen` waits for it.
class EngineConnection {
public:
    virtual ~EngineConnection() = default;

    /// A request, or the cancellation of one.
    virtual void send(Json request) = 0;
    virtual void close_input() = 0;
    virtual void kill() = 0;
    /// Hands on the engine's messages until it has ended, and returns the answer to all further requests.
    /// What `receive` throws ends the engine.
    virtual Reply listen(const std::function<void(Message)>& receive) = 0;
    virtual void discard_on_host(const std::string& /*file*/) {}
};

/// Both throw `InputError` if nothing can be started.
std::unique_ptr<EngineConnection> start_local_engine(const EngineClient::Options& options);
std::unique_ptr<EngineConnection> start_remote_engine(const EngineClient::Options& options);

}  // namespace graphstep
