#pragma once

#include <filesystem>

#include "core/engine/session/recording_session.h"

namespace graphstep {

/// Records whatever this thread of a running job does from now on, until it is told that the step is over.
class StepRecording {
public:
    StepRecording(Program& program, const CheckOptions& options, const Environment& environment);

    void stop();
    /// Replays the step, runs the rules and saves it. Throws `InputError` if it could not be recorded.
    void finish(const std::optional<Raised>& raised, const std::filesystem::path& file);
    /// From another thread, which must keep this one from running Python: saves the ops so far, if the last
    /// is a collective that has not come to its end. The recording goes on.
    bool save_if_waiting(const std::filesystem::path& file);

private:
    Program& program_;
    RecordingSession session_;
    std::unique_ptr<Recorder> recorder_;
};

}  // namespace graphstep
