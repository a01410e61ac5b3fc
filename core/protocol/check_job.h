#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "core/log/capture_file.h"
#include "core/protocol/engine_client.h"

namespace graphstep {

/// "model.py" stands for "model.py:make".
inline std::string with_default_function(const std::string& target) {
    return target.ends_with(".py") ? target + ":make" : target;
}

/// Has the engine check a model and saves the capture as `output`. Waits for the end.
///
/// After a GPU fault it starts further engines, to find the node. If the engine dies, the capture holds what
/// had been saved by then and a `crash` finding. Returns nothing if cancelled, and throws `InputError` on bad
/// input; `output` is then as it was. So is an existing `output` if the capture `died_empty`. An engine on a
/// host keeps the tensors there.
std::optional<CaptureSummary> run_check(EngineClient& engine, const CheckOptions& options,
                                        const std::filesystem::path& output,
                                        const EngineClient::OnProgress& on_progress,
                                        const std::function<bool()>& cancelled);

/// Whether the engine died before it had saved anything.
bool died_empty(const Capture& capture);

}  // namespace graphstep
