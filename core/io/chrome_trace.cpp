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
            {"cat", std::array{"module", "forward", "backward", "view", "call", "launch", "unmatched"}.at(
                        static_cast<int>(slice.kind))},
            {"pid", process_id},
            {"tid", thread},
            {"ts", static_cast<double>(slice.time.start_ns) / 1000},
            {"dur", static_cast<double>(slice.time.duration_ns) / 1000},
            {"args", is_module                 ? Json{{"type", slice.detail}}
                     : slice.first_op == no_id ? Json::object()
                     : slice.node != no_id
                         ? Json{{"op", slice.first_op}, {"module", slice.detail}, {"node", slice.node}}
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
        for (std::size_t index = 0; index < lane.rows.size(); ++index) {
            const std::vector<Slice>& row = lane.rows[index];
            if (index == 0 || lane.rows_are_streams) {
                const std::string name =
                    lane.rows_are_streams ? lane.name + ", " + lane.row_name(index) : lane.name;
                events += ",\n" + json_text(metadata_event("thread_name", ++thread, {{"name", name}}));
            }
            for (const Slice& slice : row) {
                events += ",\n" + json_text(slice_event(slice, thread));
            }
        }
    }
    return R"({"displayTimeUnit":"ns","otherData":)" + json_text(about) + ",\"traceEvents\":[\n" + events +
           "\n]}\n";
}

}  // namespace graphstep
