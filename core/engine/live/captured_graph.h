#pragma once

#include <ATen/core/Generator.h>

#include "core/engine/values/memory.h"
#include "core/log/event.h"

namespace graphstep {

/// A running program's graph: its ops, and the addresses that its replays use. It keeps none of the program's
/// memory allocated.
struct CapturedGraph {
    struct Address {
        /// Borrowed. It is empty for a temporary.
        Memory memory;
        AllocationId allocation = 0;
        /// Set for pinned memory, whose end the log may not show.
        std::optional<c10::weak_intrusive_ptr<c10::StorageImpl>> pinned;
    };

    Symbols symbols;
    Run run;
    /// By storage.
    std::vector<Address> addresses;
    /// What no replay changes: the objects, and the host's numbers that the graph has baked in.
    RunState constants;
    std::vector<at::Generator> generators;
    c10::Device device = gpu_device;
    bool is_emulated = false;
    bool saves_tensors = true;
};

}  // namespace graphstep
