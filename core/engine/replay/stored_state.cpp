#include "core/engine/replay/stored_state.h"

#include <unordered_map>

namespace graphstep {
namespace {

std::string_view bytes_of(const Memory& memory) {
    return {memory.span().data(), memory.span().size()};
}

void save_where(CaptureWriter& writer, Run& run, const RunState& state,
                const std::function<bool(const Storage&, const Memory&)>& wanted) {
    for (std::size_t id = 0; id < run.storages.size(); ++id) {
        if (state.memory[id].bytes && wanted(run.storages[id], state.memory[id])) {
            run.storages[id].blob = writer.add_blob(bytes_of(state.memory[id]));
        }
    }
    for (std::size_t entry = 0; entry < run.generators.size(); ++entry) {
        run.generators[entry] = writer.add_blob(bytes_of(Memory::of(state.generators[entry])));
    }
}

}  // namespace

void save_state(CaptureWriter& writer, Run& run, const RunState& state) {
    save_where(writer, run, state, [](const Storage& /*storage*/, const Memory& /*memory*/) { return true; });
    run.has_state = true;
}

void save_retrace_state(CaptureWriter& writer, Run& run, const RunState& state, const Replayer& replay) {
    const Run& captured = replay.plan().run();
    std::unordered_map<std::int64_t, const Memory*> carried;
    for (const Op& op : captured.ops) {
        for (const StorageId storage : op.writes) {
            if (captured.storages[storage].origin == StorageOrigin::state) {
                carried.emplace(captured.storages[storage].identity, &replay.state().memory[storage]);
            }
        }
    }
    save_where(writer, run, state, [&](const Storage& storage, const Memory& memory) {
        const auto found = carried.find(storage.identity);
        return storage.origin != StorageOrigin::state || found == carried.end() ||
               bytes_of(*found->second) != bytes_of(memory);
    });
}

Memory load_blob(CaptureReader& reader, const std::string& key) {
    Memory memory = Memory::allocate(reader.blob_size(key));
    reader.read_blob(key, memory.span());
    return memory;
}

std::vector<at::Tensor> load_generators(CaptureReader& reader, const Run& run) {
    std::vector<at::Tensor> generators;
    for (const std::string& key : run.generators) {
        const Memory memory = load_blob(reader, key);
        generators.push_back(view_of(memory, {.sizes = {memory.size()}, .strides = {1}}, c10::kByte));
    }
    return generators;
}

RunState load_state(CaptureReader& reader, const Run& run, const std::function<void(double)>& on_progress) {
    RunState state{.generators = load_generators(reader, run)};
    for (const Storage& storage : run.storages) {
        state.memory.push_back(storage.blob.empty() ? Memory() : load_blob(reader, storage.blob));
        on_progress(static_cast<double>(state.memory.size()) / static_cast<double>(run.storages.size()));
    }
    return state;
}

}  // namespace graphstep
