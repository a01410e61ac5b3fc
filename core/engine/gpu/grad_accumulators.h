#pragma once

#include <functional>

#include "core/engine/record/recorder.h"

namespace graphstep {

/// A leaf's AccumulateGrad node belongs to the stream on which it was made, for as long as an earlier loss or
/// DistributedDataParallel keeps it alive. A backward pass then uses that stream, which breaks a capture.
/// While this lives, such nodes belong to the stream that was current when they were given to it.
class MovedGradAccumulators {
public:
    MovedGradAccumulators() = default;
    MovedGradAccumulators(const MovedGradAccumulators&) = delete;
    MovedGradAccumulators& operator=(const MovedGradAccumulators&) = delete;
    ~MovedGradAccumulators();

    void move_to_current_stream(const std::vector<NamedTensor>& tensors);
    /// Of the leaves whose nodes were on another stream.
    const std::vector<std::string>& names() const { return names_; }

private:
    std::vector<std::string> names_;
    std::vector<std::function<void()>> undo_;
};

}  // namespace graphstep
