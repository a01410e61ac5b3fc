#include "core/engine/server/open_capture.h"

#include "core/base/error.h"
#include "core/engine/replay/stored_state.h"
#include "core/engine/values/settings.h"

namespace graphstep {
namespace {

Capture read_replayable(CaptureReader& reader) {
    Capture capture = reader.read();
    if (!capture.main().has_state) {
        throw InputError("the capture holds no tensors, so it cannot be replayed");
    }
    return capture;
}

}  // namespace

OpenCapture::OpenCapture(const std::filesystem::path& path, const ReportProgress& progress)
    : reader_(path),
      capture_(read_replayable(reader_)),
      plan_(capture_.symbols, run(), ReplayPlan::Source::file),
      start_(plan_,
             load_state(reader_, run(), [&](double fraction) { progress("Loading tensors", fraction); })),
      stepper_(start_) {
    apply_settings(capture_.environment);
}

const Replayer& OpenCapture::seek(OpId position, const ReportProgress& progress) {
    if (position < 0 || position > std::ssize(run().ops)) {
        throw InputError("there is no op {}", position);
    }
    stepper_.seek(position, [&](OpId op) { progress("Replaying", (op + 1.0) / position); });
    return stepper_.current();
}

}  // namespace graphstep
