#pragma once

#include <memory>

#include "core/engine/replay/replayer.h"

namespace graphstep {

/// A replay, and beside it the same ops in float64, whose results stand for the exact ones.
class Float64Twin {
public:
    explicit Float64Twin(const Replayer& start);

    /// Throws `ReplayError` only if the ordinary replay fails.
    void run_to(OpId position);
    const Replayer& native() const { return native_; }
    /// Empty once the float64 replay has failed.
    const std::optional<Replayer>& exact() const { return exact_; }
    /// Undefined once the float64 replay has failed.
    at::Tensor exact_value(TensorId tensor) const;
    const std::string& problem() const { return problem_; }

private:
    void step_exact(OpId op);

    Replayer native_;
    std::unique_ptr<Run> wide_run_;
    std::unique_ptr<ReplayPlan> wide_plan_;
    std::optional<Replayer> exact_;
    std::string problem_;
};

}  // namespace graphstep
