#include "core/log/replay_start.h"

#include "core/log/capture_fields.h"

namespace graphstep {

std::string encode_replay_start(const ReplayStart& start) {
    Encoder encoder;
    encoder.write(start);
    return encoder.bytes;
}

ReplayStart read_replay_start(CaptureReader& reader, const Capture& capture, const KeptReplay& replay) {
    LogReader& log = reader.log_with_blob(replay.start);
    std::string bytes;
    log.read_blob_parts(replay.start, [&](std::string_view part) { bytes += part; });
    ReplayStart start;
    log.reading([&](Database& /*database*/) {
        Decoder(bytes).read(start);
        const Run& run = capture.main();
        const auto fits = [&](const StartingValue& value) {
            return value.storage >= 0 && value.storage < std::ssize(run.storages) &&
                   run.storages[value.storage].origin != StorageOrigin::created &&
                   !run.storages[value.storage].opaque;
        };
        if (!std::ranges::all_of(start.memory, fits) || start.generators.size() != run.generators.size()) {
            throw InputError("replay {} does not fit the capture's tensors", replay.number);
        }
    });
    return start;
}

}  // namespace graphstep
