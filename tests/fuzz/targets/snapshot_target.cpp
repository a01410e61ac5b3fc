#include "core/export/memory_report.h"
#include "core/import/snapshot_import.h"
#include "tests/fuzz/targets/fuzz_target.h"

namespace graphstep {
namespace {

using namespace std::string_literals;

/// With protocol 4's opcodes. Each frame list is put in the memo, and the second and later are taken from
/// there.
std::string pickled(const Json& value, bool& has_frames) {
    if (value.is_string()) {
        const auto text = value.get<std::string>();
        return "\x8c"s + static_cast<char>(text.size()) + text;
    }
    if (value.is_number()) {
        const int number = value;
        return "M"s + static_cast<char>(number & 0xff) + static_cast<char>(number >> 8);
    }
    std::string bytes = value.is_array() ? "](" : "}(";
    for (const auto& [key, item] : value.items()) {
        bytes += value.is_array() ? "" : pickled(key, has_frames);
        bytes += key != "frames"                   ? pickled(item, has_frames)
                 : std::exchange(has_frames, true) ? "h\0"s
                                                   : pickled(item, has_frames) + "\x94";
    }
    return bytes + (value.is_array() ? "e" : "u");
}

std::string snapshot_seed() {
    const Json snapshot = parse_json(R"({"device_traces": [[
        {"action": "segment_alloc", "addr": 4096, "size": 2048, "stream": 7, "time_us": 5},
        {"action": "alloc", "addr": 4096, "size": 500, "stream": 7, "time_us": 6, "pool_id": [0, 1],
         "frames": [{"filename": "model.py", "line": 3, "name": "forward"}]},
        {"action": "free_requested", "addr": 512, "size": 512, "stream": 0, "frames": []},
        {"action": "oom", "size": 9000, "frames": []},
        {"action": "free_completed", "addr": 512, "size": 512, "stream": 0}]],
        "segments": [{"device": 0, "address": 4096, "total_size": 2048, "stream": 7, "segment_pool_id": [0, 1],
         "blocks": [{"size": 512, "state": "active_allocated", "frames": []}, {"size": 1536, "state": "inactive"}]}]})");
    bool has_frames = false;
    return "\x80\x04" + pickled(snapshot, has_frames) + ".";
}

void check_snapshot(std::string_view bytes) {
    const MemoryMap map = import_memory_snapshot(scratch_file("snapshot.pickle", bytes));
    snapshot_json(map);
    snapshot_text(map);
    for (const MemoryMap::Device& device : map.devices) {
        for (const MemoryMap::Span& block : device.blocks) {
            require_property(block.allocated < block.freed && block.freed <= device.end_time(),
                             "a block lives within its history");
            table_text(block_table(map, device, block));
        }
    }
}

}  // namespace

FuzzTarget snapshot_target() {
    return {"snapshot",
            check_snapshot,
            {snapshot_seed()},
            "segment_free segment_map segment_unmap free active_pending_free \x85 \x86 \x87 \x88 \x8a\x08 "
            "\x8b \x93 q r j t a s N G J X )"};
}

}  // namespace graphstep
