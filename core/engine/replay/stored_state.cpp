#include "core/engine/replay/stored_state.h"

#include <unordered_map>

#include "core/engine/values/packed_values.h"

namespace graphstep {
namespace {

std::string add_memory(const AddBlob& add_blob, const Memory& memory) {
    const Memory on_host = memory.on(host_device);
    return add_blob({on_host.span().data(), on_host.span().size()});
}

/// Empty for a value that cannot be stored.
std::string add_value(const AddBlob& add_blob, const c10::IValue& value) {
    const std::optional<std::string> bytes = pack_value(value);
    return bytes ? add_blob(*bytes) : "";
}

/// By identity, the state that the replay writes and carries on to its next launch.
std::unordered_map<std::int64_t, const Memory*> carried_state(const Replayer& replay) {
    const Run& captured = replay.plan().run();
    std::unordered_map<std::int64_t, const Memory*> carried;
    for (const Op& op : captured.ops) {
        for (const StorageId storage : op.writes) {
            if (captured.storages[storage].origin == StorageOrigin::state) {
                carried.emplace(captured.storages[storage].identity, &replay.state().memory[storage]);
            }
        }
    }
    return carried;
}

Memory load_blob(CaptureReader& reader, const std::string& key) {
    LogReader& log = reader.log_with_blob(key);
    Memory memory = Memory::allocate(log.blob_size(key));
    log.read_blob(key, memory.span());
    return memory;
}

c10::IValue load_value(CaptureReader& reader, const std::string& key, c10::Device device) {
    const Memory bytes = load_blob(reader, key);
    return unpack_value({bytes.span().data(), bytes.span().size()}, device);
}

}  // namespace

void save_state(const AddBlob& add_blob, Run& run, const RunState& state, const Replayer* replay) {
    const auto carried =
        replay != nullptr ? carried_state(*replay) : std::unordered_map<std::int64_t, const Memory*>();
    for (std::size_t id = 0; id < run.storages.size(); ++id) {
        const Memory& memory = state.memory[id];
        if (memory.whole.defined()) {
            run.storages.edit(id).blob = add_value(add_blob, memory.whole);
        } else if (memory.bytes) {
            const auto found = carried.find(run.storages[id].identity);
            if (run.storages[id].origin != StorageOrigin::state || found == carried.end() ||
                !found->second->same_contents(memory)) {
                run.storages.edit(id).blob = add_memory(add_blob, memory);
            }
        }
    }
    for (std::size_t entry = 0; entry < run.generators.size(); ++entry) {
        run.generators[entry] = add_memory(add_blob, Memory::of(state.generators[entry]));
    }
    // The recorder lists an object each time that an op takes it.
    std::unordered_map<const void*, std::string> keys;
    run.objects.clear();
    for (const c10::IValue& object : state.objects) {
        const auto [known, is_new] =
            keys.try_emplace(object.isObject() ? object.internalToPointer() : nullptr);
        run.objects.push_back(is_new && object.isObject() ? known->second = add_value(add_blob, object)
                                                          : known->second);
    }
}

Memory load_memory(CaptureReader& reader, const ReplayPlan& plan, const Storage& storage) {
    if (storage.blob.empty()) {
        return {};
    }
    return storage.opaque ? Memory{{}, load_value(reader, storage.blob, plan.device_of(storage)).toTensor()}
                          : load_blob(reader, storage.blob).on(plan.device_of(storage));
}

std::vector<at::Tensor> load_generators(CaptureReader& reader, const std::vector<std::string>& keys) {
    std::vector<at::Tensor> generators;
    generators.reserve(keys.size());
    for (const std::string& key : keys) {
        generators.push_back(load_blob(reader, key).as_bytes());
    }
    return generators;
}

std::vector<c10::IValue> load_objects(CaptureReader& reader, const Run& run) {
    std::unordered_map<std::string, c10::IValue> loaded{{"", {}}};
    std::vector<c10::IValue> objects;
    objects.reserve(run.objects.size());
    for (const std::string& key : run.objects) {
        const auto [known, is_new] = loaded.try_emplace(key);
        objects.push_back(is_new ? known->second = load_value(reader, key, host_device) : known->second);
    }
    return objects;
}

}  // namespace graphstep
