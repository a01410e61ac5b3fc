#pragma once

#include "core/engine/launch/launcher.h"
#include "core/engine/record/recording.h"

namespace graphstep {

/// Recorded ops that behave as a CUDA graph does: they work on fixed addresses, keep no tensor alive, and
/// repeat nothing that the host did.
class EmulatedGraph {
public:
    /// Takes back what the ops did to the device's memory and to generators, since a capture runs nothing.
    /// `living` is, by storage, the memory that the program still holds.
    EmulatedGraph(Symbols symbols, const Recording& recording, const std::vector<Memory>& living);

    /// Throws `ReplayError`.
    void replay();
    /// Until the first replay, outputs hold NaN, or 0 if they are no floats. A later capture is given what
    /// was computed instead, since its ops do run.
    void show_computed_outputs(bool shown);

private:
    struct Output {
        Memory fixed;
        c10::ScalarType dtype;
        Memory computed;
    };

    Symbols symbols_;
    Run run_;
    std::optional<ReplayPlan> plan_;
    std::unique_ptr<Launcher> launcher_;
    std::vector<Output> outputs_;
};

}  // namespace graphstep
