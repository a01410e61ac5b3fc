#include "core/engine/replay/stored_state.h"

#include <unordered_map>

#include "core/io/files.h"

namespace graphstep {
namespace {

std::string add_memory(CaptureWriter& writer, const Memory& memory) {
    const Memory on_host = memory.on(host_device);
    return writer.add_blob({on_host.span().data(), on_host.span().size()});
}

void save_where(CaptureWriter& writer, Run& run, const RunState& state,
                const std::function<bool(const Storage&, const Memory&)>& wanted) {
    for (std::size_t id = 0; id < run.storages.size(); ++id) {
        if (state.memory[id].bytes && wanted(run.storages[id], state.memory[id])) {
            run.storages[id].blob = add_memory(writer, state.memory[id]);
        }
    }
    for (std::size_t entry = 0; entry < run.generators.size(); ++entry) {
        run.generators[entry] = add_memory(writer, Memory::of(state.generators[entry]));
    }
}

}  // namespace

void save_state(CaptureWriter& writer, Run& run, const RunState& state) {
    save_where(writer, run, state, [](const Storage& /*storage*/, const Memory& /*memory*/) { return true; });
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
               !found->second->same_contents(memory);
    });
}

void save_capture(const std::filesystem::path& file, Capture capture, const std::map<int, RunState>& states) {
    require_replaceable_by_capture(file);
    StagedFile staged(file);
    {
        CaptureWriter writer(staged.path());
        for (const auto& [index, state] : states) {
            if (capture.options.save_tensors) {
                save_state(writer, capture.runs[index], state);
                capture.runs[index].has_state = index == capture.main_run;
            }
        }
        writer.commit(capture);
    }
    staged.commit();
}

Memory load_blob(CaptureReader& reader, const std::string& key) {
    Memory memory = Memory::allocate(reader.blob_size(key));
    reader.read_blob(key, memory.span());
    return memory;
}

std::vector<at::Tensor> load_generators(CaptureReader& reader, const Run& run) {
    std::vector<at::Tensor> generators;
    generators.reserve(run.generators.size());
    for (const std::string& key : run.generators) {
        generators.push_back(load_blob(reader, key).as_bytes());
    }
    return generators;
}

RunState load_state(CaptureReader& reader, const ReplayPlan& plan,
                    const std::function<void(double)>& on_progress) {
    const Run& run = plan.run();
    RunState state{.generators = load_generators(reader, run)};
    for (const Storage& storage : run.storages) {
        state.memory.push_back(
            storage.blob.empty() ? Memory() : load_blob(reader, storage.blob).on(plan.device_of(storage)));
        on_progress(static_cast<double>(state.memory.size()) / static_cast<double>(run.storages.size()));
    }
    return state;
}

}  // namespace graphstep
