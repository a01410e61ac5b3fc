#include "core/trace/capture.h"

#include <algorithm>

namespace graphstep {

const Run& Capture::main() const {
    static const Run nothing;
    return main_run == no_id ? nothing : runs[main_run];
}

const KeptReplay* Capture::kept_replay(std::int64_t number) const {
    const auto found = std::ranges::lower_bound(kept_replays, number, {}, &KeptReplay::number);
    return found != kept_replays.end() && found->number == number ? &*found : nullptr;
}

int Capture::captured_run() const {
    const auto found = std::ranges::find(runs, RunKind::capture, &Run::kind);
    return found == runs.end() ? no_id : static_cast<int>(found - runs.begin());
}

}  // namespace graphstep
