#include "core/export/timeline_csv.h"

#include <spdlog/fmt/fmt.h>

#include <unordered_map>

#include "core/export/table.h"

namespace graphstep {

void write_timeline_csv(const Arrangement& arrangement, std::optional<Interval> range,
                        const TextSink& write) {
    write("section,lane,depth,start_us,duration_us,critical,kind,name,full_name,method\r\n");
    std::string section;
    for (const Band& band : arrangement.bands) {
        section = band.is_heading() ? csv_text(band.name) : section;
        const Timeline& timeline = arrangement.timeline_of(band);
        if (band.is_heading() || band.hidden) {
            continue;
        }
        const std::string lane = csv_text(band.name);
        const std::string method = csv_text(timeline.sections[band.section].method);
        std::unordered_map<LabelId, std::string> names;
        timeline.for_each_slice(timeline.lanes[band.lane].rows, [&](SliceRef at, const Slice& slice) {
            const Interval time{slice.time.start_ns - arrangement.zero_of(band.file), slice.time.duration_ns};
            const Label label = timeline.labels[slice.label];
            if (label.kind >= SliceKind::counter || (range && !touches(time, *range))) {
                return;
            }
            const auto [name, is_new] = names.try_emplace(slice.label);
            if (is_new) {
                name->second = fmt::format("{},{},{}", name_of(label.kind), csv_text(label.title),
                                           label.title == label.name ? "" : csv_text(label.name));
            }
            write(fmt::format("{},{},{},{},{},{},{},{}\r\n", section, lane, timeline.rows[at.row].depth,
                              microseconds_text(time.start_ns), microseconds_text(time.duration_ns),
                              slice.critical != 0 ? 1 : 0, name->second, method));
        });
    }
}

}  // namespace graphstep
