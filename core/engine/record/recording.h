#pragma once

#include <ATen/core/Generator.h>

#include <utility>
#include <vector>

#include "core/engine/values/memory.h"

namespace graphstep {

/// What a run changed in memory and generators that were there before it.
struct UndoLog {
    struct Write {
        /// Its id in the run that first wrote it.
        StorageId storage;
        Memory live;
        Memory before;
    };
    std::vector<Write> writes;
    std::vector<std::pair<at::Generator, at::Tensor>> generators;

    /// Adds a later run's entries for the memory and generators that this log does not have yet.
    void absorb(const UndoLog& later);
    void undo() const;
};

struct Recording {
    Run run;
    /// Shares the model's own memory wherever the run did not write it.
    RunState state;
    UndoLog undo_log;
    /// The model's own, by entry of `Run::generators`.
    std::vector<at::Generator> generators;
    /// The model's own tensors for `run.outputs`.
    std::vector<at::Tensor> outputs;

    /// `state`, with the model's own memory also where the run wrote it.
    RunState live_state() const;
};

}  // namespace graphstep
