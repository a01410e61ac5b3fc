#pragma once

#include "core/engine/replay/replayer.h"
#include "core/protocol/scenario.h"

namespace graphstep {

/// An edit with its values worked out, so that applying it cannot fail.
class WhatIf {
public:
    /// Each function is called if the edit asks for those values. Throws `InputError` if the values are
    /// malformed, or do not fit the slice or the dtype.
    WhatIf(const ReplayPlan& plan, Edit edit, const std::function<at::Tensor()>& reference_values,
           const std::function<at::Tensor()>& expression_values);

    const Edit& edit() const { return edit_; }
    void apply(Replayer& replayer) const;

private:
    Edit edit_;
    /// Of the slice's shape and dtype.
    at::Tensor values_;
};

}  // namespace graphstep
