#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/trace/gpu_report.h"

namespace graphstep {

enum class SliceKind { module, forward, backward, view, whole_call, launch, unmatched };

struct Slice {
    Interval time;
    std::string name;
    /// The module path of an op, or the type of a module.
    std::string detail;
    SliceKind kind = SliceKind::forward;
    /// The ops it covers, from the first up to but excluding the end. A whole call has none.
    OpId first_op = no_id;
    OpId end_op = no_id;
    KernelId node = no_id;
};

struct Lane {
    std::string name;
    /// How its times were obtained.
    std::string method;
    std::int64_t duration_ns = 0;
    /// Outermost first. The slices of a row are in time order and do not overlap.
    std::vector<std::vector<Slice>> rows;
    /// Each row is a stream of its own. Otherwise they nest, and the last has a slice for each op, if any
    /// has.
    bool rows_are_streams = false;
    /// For streams, unless they are simply numbered.
    std::vector<std::string> row_names;

    std::string row_name(std::size_t row) const {
        return row_names.empty() ? "stream " + std::to_string(row) : row_names[row];
    }
};

struct Timeline {
    std::string title;
    /// Device and versions.
    std::string caption;
    std::vector<Lane> lanes;
    std::int64_t duration_ns = 0;
};

}  // namespace graphstep
