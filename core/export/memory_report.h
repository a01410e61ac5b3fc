// What `info` and the window say of a map of memory. The JSON fields are a public interface.
#pragma once

#include "core/export/table.h"
#include "core/import/memory_map.h"
#include "core/trace/json.h"

namespace graphstep {

/// The first time at which the blocks have the most bytes, and those bytes.
std::pair<std::int64_t, std::int64_t> peak_of(const MemoryMap::Device& device);
/// "model.py:88 in forward", or that there is no stack.
std::string place_text(const MemoryMap& map, int stack);
/// "event 412, at 1.20 s"
std::string event_text(const MemoryMap::Device& device, std::int64_t time);

/// What is allocated at one time, by line, pool and stream.
Table lines_table(const MemoryMap& map, const MemoryMap::Device& device, std::int64_t time);
/// Of a snapshot's final state.
Table pools_table(const MemoryMap& map);
Table block_table(const MemoryMap& map, const MemoryMap::Device& device, const MemoryMap::Span& block);

Json snapshot_json(const MemoryMap& map);
std::string snapshot_text(const MemoryMap& map);

}  // namespace graphstep
