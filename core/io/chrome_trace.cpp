#include "core/io/chrome_trace.h"

#include <array>

#include "core/trace/json.h"

namespace graphstep {
namespace {

constexpr int process_id = 1;

Json metadata_event(const char* name, int thread, const Json& arguments) {
    return {{"ph", "M"}, {"name", name}, {"pid", process_id}, {"tid", thread}, {"args", arguments}};
}

Json slice_event(const Slice& slice, int thread) {
    const bool is_module = slice.kind == SliceKind::module;
    return {{"ph", "X"},
            {"name", slice.name},
            {"cat", std::array{"module", "forward", "backward", "view"}.at(static_cast<int>(slice.kind))},
            {"pid", process_id},
            {"tid", thread},
            {"ts", static_cast<double>(slice.time.start_ns) / 1000},
            {"dur", static_cast<double>(slice.time.duration_ns) / 1000},
            {"args", is_module ? Json{{"type", slice.detail}}
                               : Json{{"op", slice.first_op}, {"module", slice.detail}}}};
}

}  // namespace

std::string chrome_trace(const Timeline& timeline) {
    // Written event by event: one JSON tree for a million ops would take gigabytes.
    std::string events = json_text(metadata_event("process_name", 0, {{"name", timeline.title}}));
    Json about{{"environment", timeline.caption}};
    int thread = 0;
    for (const Lane& lane : timeline.lanes) {
        about[lane.name] = lane.method;
        events += ",\n" + json_text(metadata_event("thread_name", ++thread, {{"name", lane.name}}));
        for (const auto& row : lane.rows) {
            for (const Slice& slice : row) {
                events += ",\n" + json_text(slice_event(slice, thread));
            }
        }
    }
    return R"({"displayTimeUnit":"ns","otherData":)" + json_text(about) + ",\"traceEvents\":[\n" + events +
           "\n]}\n";
}

}  // namespace graphstep
