// Saving the capture of a model that crashed or hung.

#include <spdlog/spdlog.h>

#include <cstring>

#include "core/analysis/run_edits.h"
#include "core/engine/check/checker.h"

namespace graphstep {

using namespace std::chrono_literals;

void Checker::note_crash_or_timeout(const CrashOrTimeout& incident) {
    failure_ = incident.signal == 0 ? Failure{Failure::Kind::timeout}
                                    : Failure{Failure::Kind::crash, "", ::strsignal(incident.signal)};
    failure_->stack = incident.stack;
    failure_->is_short_of_memory = incident.is_short_of_memory;
    if (in_progress_ != nullptr) {
        failure_->run = static_cast<int>(capture_.runs.size());
        // A GPU that hangs would hang whoever reads from it.
        capture_.on_gpu() ? add_lost_run(in_progress_->so_far()) : add_run(in_progress_->so_far());
        close_unfinished(capture_.runs.back());
    }
    conclude(nullptr);
}

void Checker::save_and_exit(const CrashOrTimeout& incident) {
    // Held for good, so that a model which is merely slow records no more. A crash inside the
    // recorder leaves it locked, and then there is nothing whole to save.
    if (context_.mutex.try_lock_for(5s)) {
        if (concluded_) {
            spdlog::warn("the model or its replay {} while it was being timed, so there are no times",
                         incident.signal == 0 ? "hung" : "crashed");
            capture_.replay_timing = {};
        } else {
            note_crash_or_timeout(incident);
        }
        session_.commit();
        hooks_.on_saved_before_exit();
    }
    std::_Exit(EXIT_FAILURE);
}

}  // namespace graphstep
