#include "core/export/memory_report.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <ranges>

#include "core/base/text.h"

namespace graphstep {
namespace {

Table::Cell bytes_cell(std::int64_t bytes) {
    return {bytes_text(bytes), static_cast<double>(bytes)};
}

MemoryMap::PoolTotal total_of(const MemoryMap& map) {
    MemoryMap::PoolTotal all;
    for (const MemoryMap::PoolTotal& pool : map.totals) {
        all.segments += pool.segments;
        add_bytes(all.reserved_bytes, pool.reserved_bytes);
        add_bytes(all.allocated_bytes, pool.allocated_bytes);
    }
    return all;
}

Json total_json(const MemoryMap::PoolTotal& total) {
    return {{"segments", total.segments},
            {"reserved_bytes", total.reserved_bytes},
            {"allocated_bytes", total.allocated_bytes}};
}

}  // namespace

std::pair<std::int64_t, std::int64_t> peak_of(const MemoryMap::Device& device) {
    const std::vector<std::int64_t> bytes = device.allocated_over_time();
    const auto peak = std::ranges::max_element(bytes);
    return {peak - bytes.begin(), *peak};
}

std::string place_text(const MemoryMap& map, int stack) {
    const Frame* place = map.place_of(stack);
    return place == nullptr ? "no stack recorded"
                            : fmt::format("{} in {}", place->short_location(), place->function);
}

std::string event_text(const MemoryMap::Device& device, std::int64_t time) {
    return time == 0
               ? "the start"
               : "event " + grouped_digits(time) +
                     (device.times_ns.back() == 0 ? "" : ", at " + duration_text(device.times_ns[time]));
}

Table lines_table(const MemoryMap& map, const MemoryMap::Device& device, std::int64_t time) {
    std::map<std::tuple<int, int, int>, std::pair<std::int64_t, std::int64_t>> by_stack;
    for (const MemoryMap::Span& block : device.blocks) {
        if (block.allocated <= time && time < block.freed) {
            auto& [count, bytes] = by_stack[{block.stack, block.pool, block.stream}];
            ++count;
            add_bytes(bytes, block.bytes);
        }
    }
    std::map<std::tuple<std::string, int, int>, std::pair<std::int64_t, std::int64_t>> by_line;
    std::int64_t total = 0;
    for (const auto& [key, sums] : by_stack) {
        const auto [stack, pool, stream] = key;
        auto& [count, bytes] = by_line[{place_text(map, stack), pool, stream}];
        count += sums.first;
        add_bytes(bytes, sums.second);
        add_bytes(total, sums.second);
    }
    Table table{fmt::format("GPU {} has {} allocated at {}", device.number, bytes_text(total),
                            event_text(device, time)),
                {},
                {{"Allocated at", "place"},
                 {"Pool", "pool"},
                 {"Stream", "stream"},
                 {"Blocks", "blocks", true},
                 {"Size", "bytes", true}}};
    for (const auto& [key, sums] : by_line) {
        const auto& [place, pool, stream] = key;
        table.rows.push_back({{{place},
                               {map.pools[pool]},
                               {map.streams[stream]},
                               count_cell(sums.first),
                               bytes_cell(sums.second)}});
    }
    std::ranges::stable_sort(table.rows, std::greater(),
                             [](const Table::Row& row) { return row.cells.back().number; });
    if (!device.failures.empty()) {
        const MemoryMap::OutOfMemory& first = device.failures.front();
        table.notes.push_back(fmt::format("It ran out of memory {}, first at {}, when {} asked for {}.",
                                          count_text(std::ssize(device.failures), "time"),
                                          event_text(device, first.time), place_text(map, first.stack),
                                          bytes_text(first.bytes)));
    }
    return table;
}

Table pools_table(const MemoryMap& map) {
    const MemoryMap::PoolTotal all = total_of(map);
    Table table{fmt::format("{}: a memory snapshot of {}, with {} reserved and {} allocated", map.title,
                            count_text(all.segments, "segment"), bytes_text(all.reserved_bytes),
                            bytes_text(all.allocated_bytes)),
                {},
                {{"Pool", "pool"},
                 {"Segments", "segments", true},
                 {"Reserved", "reserved_bytes", true},
                 {"Allocated", "allocated_bytes", true}}};
    for (std::size_t pool = 0; pool < map.totals.size(); ++pool) {
        const MemoryMap::PoolTotal& total = map.totals[pool];
        table.rows.push_back({{{map.pools[pool]},
                               count_cell(total.segments),
                               bytes_cell(total.reserved_bytes),
                               bytes_cell(total.allocated_bytes)}});
    }
    if (std::ranges::all_of(map.devices,
                            [](const MemoryMap::Device& device) { return device.end_time() == 1; })) {
        table.notes.emplace_back(
            "It has no history. For one, call torch.cuda.memory._record_memory_history() first.");
    }
    return table;
}

Table block_table(const MemoryMap& map, const MemoryMap::Device& device, const MemoryMap::Span& block) {
    Table table{fmt::format("{} at {:#x}, in {}, on {}", bytes_text(block.bytes), block.address,
                            map.pools[block.pool], map.streams[block.stream]),
                {},
                {{"Stack"}, {"Line"}, {"Function"}}};
    table.notes.push_back(fmt::format(
        "Allocated {}; {}{}.",
        block.allocated == 0 ? "before the history begins" : "at " + event_text(device, block.allocated),
        block.free_requested == 0
            ? ""
            : "waiting for another stream from " + event_text(device, block.free_requested) + "; ",
        block.freed == device.end_time() ? "not freed" : "freed at " + event_text(device, block.freed)));
    for (const auto& [name, stack] :
         {std::pair("allocated", block.stack),
          std::pair("freed", block.freeing_stack == block.stack ? 0 : block.freeing_stack)}) {
        // With Python's frames at hand, the dozens of C++ ones between them only hide them.
        const auto is_python = [&](FrameId frame) { return map.frames[frame].file.ends_with(".py"); };
        const bool has_python = std::ranges::any_of(map.stacks[stack], is_python);
        for (const FrameId id : map.stacks[stack] | std::views::reverse) {
            if (const Frame& frame = map.frames[id]; is_python(id) || !has_python) {
                table.rows.push_back({{{name}, {frame.short_location()}, {frame.function}},
                                      fmt::format("{}:{}", frame.file, frame.line)});
            }
        }
    }
    return table;
}

Json snapshot_json(const MemoryMap& map) {
    Json json = total_json(total_of(map));
    json.update({{"kind", "memory"},
                 {"warnings", map.warnings},
                 {"streams", map.streams.size()},
                 {"pools", Json::array()},
                 {"devices", Json::array()}});
    for (std::size_t pool = 0; pool < map.totals.size(); ++pool) {
        json["pools"].emplace_back(total_json(map.totals[pool]))["name"] = map.pools[pool];
    }
    for (const MemoryMap::Device& device : map.devices) {
        json["devices"].push_back({{"device", device.number},
                                   {"events", device.end_time() - 1},
                                   {"blocks", device.blocks.size()},
                                   {"peak_bytes", peak_of(device).second},
                                   {"out_of_memory", device.failures.size()}});
    }
    return json;
}

std::string snapshot_text(const MemoryMap& map) {
    constexpr std::size_t listed_lines = 10;
    std::string text = table_text(pools_table(map));
    for (const MemoryMap::Device& device : map.devices) {
        Table peak = lines_table(map, device, peak_of(device).first);
        peak.title += ", its peak";
        text += "\n" + table_text(peak.shortened(listed_lines));
    }
    return text;
}

}  // namespace graphstep
