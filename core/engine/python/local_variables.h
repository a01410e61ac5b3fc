#pragma once

#include <map>

#include "core/engine/compat/python_frames.h"
#include "core/engine/record/recorder.h"

namespace graphstep {

/// Tells a recorder which of its tensors the user's local variables hold. It looks at a function's variables
/// each time that the function launches an op or calls a module.
class LocalVariables {
public:
    /// `frame` is one of this thread's, with `stack` as its own stack and `caller` as that of its caller.
    void note(Recorder& recorder, const RunningFrame& frame, StackId caller, StackId stack);

private:
    struct Local {
        InternedString name;
        TensorId tensor = no_id;
        /// A tensor that no op has used yet, and the position at which it was first seen.
        const void* unused = nullptr;
        OpId seen_at = 0;
    };

    /// The call sites hold a reference to the code.
    std::map<std::pair<StackId, PyCodeObject*>, std::vector<Local>> functions_;
};

}  // namespace graphstep
