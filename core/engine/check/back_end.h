#pragma once

#include "core/engine/check/watchdog.h"
#include "core/engine/replay/timing.h"
#include "core/engine/session/recording_session.h"

namespace graphstep {

/// What a back end works on. All of it outlives the back end.
struct CheckContext {
    Program& program;
    RecordingSession& session;
    Watchdog& watchdog;
    const ReportProgress& progress;
    /// To be changed only with the session's mutex held.
    Capture& capture = session.capture;
};

/// The part of a check that depends on the device. By itself it is the CPU's.
class BackEnd {
public:
    explicit BackEnd(const CheckContext& site) : site_(site) {}
    virtual ~BackEnd() = default;

    /// For the recorder, if the device needs one.
    virtual OpWatch* watch() { return nullptr; }
    /// Makes the arguments of a call, and returns their tensors.
    virtual std::vector<NamedTensor> prepare_call(int run, RunKind kind) {
        return site_.program.prepare(run, kind);
    }
    /// Called before and after the captured call and each retrace.
    virtual void before_call(const std::vector<NamedTensor>& /*inputs*/) {}
    virtual void after_call(const Recording& /*recording*/) {}
    /// What can be saved of a run whose device cannot be read any more.
    virtual RunState state_after_fault(const Recording& recording) const { return recording.state; }

    /// Tries real CUDA graphs. It is called before the verdict, which may depend on it. `start` is the
    /// captured run's replay.
    virtual void try_graphs(const Replayer& /*start*/) {}
    /// Times the model and its replay. It is called after the verdict.
    virtual void measure(const Replayer& start, const TimeEagerCall& eager) {
        measure_times(site_.capture, start, eager, site_.progress);
    }

protected:
    CheckContext site_;
};

}  // namespace graphstep
