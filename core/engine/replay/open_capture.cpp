#include "core/engine/replay/open_capture.h"

#include "core/base/error.h"
#include "core/engine/replay/stored_state.h"
#include "core/engine/values/settings.h"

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
    : reader_(path), capture_(read_replayable(reader_)), start_(plan_of(capture_.main_run), {}) {
    start_.state() =
        load_state(reader_, start_.plan(), [&](double fraction) { progress("Loading tensors", fraction); });
    for (std::size_t id = 0; id < run().storages.size(); ++id) {
        if (const Storage& storage = run().storages[id]; !storage.blob.empty()) {
            loaded_.emplace(std::pair(storage.identity, storage.blob), start_.state().memory[id]);
        }
    }
    apply_settings(capture_.environment);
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
        memory = load_memory(reader_, start_.plan(), storage);
    }
    return memory;
}

std::vector<c10::IValue> OpenCapture::saved_objects(int run) {
    return load_objects(reader_, capture_.runs.at(run));
}

std::vector<at::Tensor> OpenCapture::saved_generators(int run) {
    return load_generators(reader_, capture_.runs.at(run));
}

}  // namespace graphstep
