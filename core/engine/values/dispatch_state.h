#pragma once

#include <c10/core/GradMode.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/ScalarType.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include "core/engine/values/own_work.h"
#include "core/trace/run.h"

namespace graphstep {

/// While it lives, this thread's ops go straight to their kernels: no recorder, log, autograd, autocast or
/// mode.
class DirectDispatch {
public:
    DirectDispatch();

private:
    OwnWork unlogged_;
    c10::InferenceMode inference_off_{false};
    c10::impl::ForceDispatchKeyGuard keys_;
    c10::AutoGradMode grad_off_{false};
};

/// The modes that a kernel called now would see.
OpModes current_modes(c10::DeviceType device);

/// Puts recorded modes in force. Belongs inside a `DirectDispatch`, which restores the rest.
class ModeScope {
public:
    ModeScope(const OpModes& modes, c10::DeviceType device);
    ModeScope(const ModeScope&) = delete;
    ModeScope& operator=(const ModeScope&) = delete;
    ~ModeScope();

private:
    c10::DeviceType device_;
    bool onednn_was_enabled_;
    std::optional<c10::ScalarType> earlier_autocast_dtype_;
};

}  // namespace graphstep
