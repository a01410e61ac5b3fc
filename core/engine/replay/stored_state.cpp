#include "core/engine/replay/stored_state.h"

namespace graphstep {
namespace {

std::string_view as_text(std::span<const char> bytes) {
    return {bytes.data(), bytes.size()};
}

Memory read_blob(CaptureReader& reader, const std::string& key) {
    Memory memory = Memory::allocate(reader.blob_size(key));
    reader.read_blob(key, memory.span());
    return memory;
}

}  // namespace

void save_state(CaptureWriter& writer, Run& run, const RunState& state, bool inputs_only) {
    for (std::size_t id = 0; id < run.storages.size(); ++id) {
        if (state.memory[id].bytes && (!inputs_only || run.storages[id].origin == StorageOrigin::input)) {
            run.storages[id].blob = writer.add_blob(as_text(state.memory[id].span()));
        }
    }
    for (std::size_t entry = 0; entry < run.generators.size(); ++entry) {
        run.generators[entry] = writer.add_blob(as_text(Memory::of(state.generators[entry]).span()));
    }
    run.has_state = !inputs_only;
}

RunState load_state(CaptureReader& reader, const Run& run, const std::function<void(double)>& on_progress) {
    RunState state;
    for (const Storage& storage : run.storages) {
        state.memory.push_back(storage.blob.empty() ? Memory() : read_blob(reader, storage.blob));
        on_progress(static_cast<double>(state.memory.size()) / static_cast<double>(run.storages.size()));
    }
    for (const std::string& key : run.generators) {
        const Memory memory = read_blob(reader, key);
        state.generators.push_back(view_of(memory, {.sizes = {memory.size()}, .strides = {1}}, c10::kByte));
    }
    return state;
}

}  // namespace graphstep
