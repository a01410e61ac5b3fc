#pragma once

#include "core/export/table.h"
#include "core/import/graph_dump.h"
#include "core/timeline/arrangement.h"
#include "core/trace/json.h"

// What `info`, the window and a report say of an imported file. The JSON fields are a public interface.
namespace graphstep {

Json trace_json(const Timeline& timeline);
std::string trace_text(const TimelinePtr& trace);
/// "7,852 slices; 238 kernels taking 6.08 ms, 14 memsets, on 1 stream."
std::string counts_sentence(const Timeline& timeline);
/// Its warnings, and what was skipped, each as a sentence without its capital and full stop.
std::vector<std::string> import_notes(const Timeline& timeline);

/// What ran in a stretch of shown time, on the lanes that are not hidden. The notes give each section's busy
/// time and overlap.
Table range_table(const Arrangement& arrangement, Interval range);
/// Each stream's share of its section.
Table stream_table(const Timeline& timeline);

Json dump_json(const GraphDump& dump, bool with_nodes);
/// The nodes of each name.
Table dump_table(const GraphDump& dump);
std::string dump_text(const GraphDump& dump, bool with_nodes);

}  // namespace graphstep
