#include "core/engine/replay/open_capture.h"

#include "core/base/error.h"
#include "core/engine/replay/stored_state.h"
#include "core/engine/values/settings.h"
#include "core/log/replay_start.h"

namespace graphstep {
namespace {

Capture read_replayable(CaptureReader& reader) {
    Capture capture = reader.read();
    if (const Remote& remote = capture.options.remote; !remote.file.empty()) {
        throw InputError("the capture's tensors are on {}, and this engine is not", remote.host);
    }
    if (!capture.main().has_state) {
        throw InputError("the capture holds no tensors, so it cannot be replayed");
    }
    try {
        if (capture.on_gpu()) {
            require_gpu();
        }
    } catch (const InputError& error) {
        throw InputError("the capture needs a GPU or the virtual one to be replayed, but {}", error.what());
    }
    return capture;
}

}  // namespace

OpenCapture::OpenCapture(const std::filesystem::path& path, const ReportProgress& progress)
    : path_(path), progress_(progress), reader_(path), capture_(read_replayable(reader_)) {
    plan_of(capture_.main_run);
    apply_settings(capture_.environment);
}

RunState OpenCapture::load_state(const ReplayStart* replay) {
    std::map<StorageId, std::string> changed;
    for (const StartingValue& value : replay != nullptr ? replay->memory : std::vector<StartingValue>()) {
        changed[value.storage] = value.blob;
    }
    RunState state{
        .generators = load_generators(reader_, replay != nullptr ? replay->generators : run().generators),
        .objects = load_objects(reader_, run())};
    state.memory.reserve(run().storages.size());
    for (Storage storage : run().storages) {
        const auto other = changed.find(static_cast<StorageId>(state.memory.size()));
        // Thousands of replays may be gone through, so what is one's own is not held.
        const bool is_own = other != changed.end() && other->second != storage.blob.get();
        storage.blob = is_own ? other->second : storage.blob.get();
        if (state.memory.emplace_back(is_own ? load_memory(reader_, plan(), storage) : saved_memory(storage))
                .exists()) {
            progress_("Loading tensors",
                      static_cast<double>(state.memory.size()) / static_cast<double>(run().storages.size()));
        }
    }
    return state;
}

const Replayer& OpenCapture::start() {
    return start_ ? *start_ : start_.emplace(plan(), load_state(nullptr));
}

bool OpenCapture::has_kept_replay(std::int64_t number) {
    if (capture_.kept_replay(number) == nullptr) {
        Capture now = CaptureReader(path_).read_summary().capture;
        if (now.tensor_log == capture_.tensor_log && now.options == capture_.options) {
            capture_.kept_replays = std::move(now.kept_replays);
        }
    }
    return capture_.kept_replay(number) != nullptr;
}

KeptReplay OpenCapture::kept_replay(std::int64_t number) {
    return has_kept_replay(number) ? *capture_.kept_replay(number)
                                   : throw InputError("replay {} was not kept", number);
}

ReplayStart OpenCapture::start_of(std::int64_t kept_replay) {
    return read_replay_start(reader_, capture_, this->kept_replay(kept_replay));
}

Replayer OpenCapture::start_replay(std::int64_t number) {
    if (!kept_start_ || kept_start_->first != number) {
        const ReplayStart replay = start_of(number);
        kept_start_.reset();
        kept_start_.emplace(number, Replayer(plan(), load_state(&replay)));
    }
    return kept_start_->second;
}

const ReplayPlan& OpenCapture::plan_of(int run) {
    return plans_
        .try_emplace(run, symbols(), capture_.runs.at(run), ReplayPlan::Source::file, device_of(capture_))
        .first->second;
}

Memory OpenCapture::saved_memory(const Storage& storage) {
    if (storage.blob.empty()) {
        return {};
    }
    Memory& memory = loaded_[{storage.identity, storage.blob}];
    if (!memory.exists()) {
        memory = load_memory(reader_, plan(), storage);
    }
    return memory;
}

std::vector<c10::IValue> OpenCapture::saved_objects(int run) {
    return load_objects(reader_, capture_.runs.at(run));
}

std::vector<at::Tensor> OpenCapture::saved_generators(int run) {
    return load_generators(reader_, capture_.runs.at(run).generators);
}

}  // namespace graphstep
