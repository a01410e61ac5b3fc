#pragma once

#include "core/log/capture_file.h"

// A kept replay's `ReplayStart`, which is stored as a blob. All failures are `InputError`s.
namespace graphstep {

std::string encode_replay_start(const ReplayStart& start);
/// It is checked against the capture's main run.
ReplayStart read_replay_start(CaptureReader& reader, const Capture& capture, const KeptReplay& replay);

}  // namespace graphstep
