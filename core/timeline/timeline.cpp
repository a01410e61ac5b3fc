#include "core/timeline/timeline.h"

namespace graphstep {

std::string_view name_of(ArrowKind kind) {
    return std::array{"launch", "wait", "flow"}.at(static_cast<int>(kind));
}

std::vector<RowId> Timeline::rows_in(SectionId section, Layer layer) const {
    std::vector<RowId> found;
    for (const LaneId lane : sections[section].lanes) {
        for (const RowId row : lanes[lane].rows) {
            if (rows[row].layer == layer) {
                found.push_back(row);
            }
        }
    }
    return found;
}

std::vector<RowId> Timeline::work_rows_of(LaneId lane) const {
    std::vector<RowId> found = lanes[lane].rows;
    std::erase_if(found, [&](RowId row) { return rows[row].layer != Layer::work; });
    return found;
}

}  // namespace graphstep
