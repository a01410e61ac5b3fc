#pragma once

#include <span>
#include <vector>

#include "core/timeline/labels.h"
#include "core/trace/run.h"

namespace graphstep {

struct Slice {
    Interval time;
    LabelId label : 31 = 0;
    LabelId critical : 1 = 0;
    /// In a trace, the correlation id that joins a launch to its work. In a capture, a place in
    /// `Timeline::origins`, from 1. It is 0 for none.
    std::uint32_t tag = 0;
};

/// What lies in one pixel, of slices that are narrower than one.
struct PixelSummary {
    float busy_ns = 0;
    /// The time of the slice or cluster that gives it its label.
    float labelled_ns = -1;
    LabelId label = 0;
    bool critical = false;

    bool empty() const { return labelled_ns < 0; }
};

/// A stretch of a row at some resolution.
struct RowRaster {
    /// By pixel.
    std::vector<PixelSummary> pixel_summaries;
    /// Those that take a pixel or more.
    std::vector<const Slice*> wide;
    /// How many slices went into the specks.
    std::int64_t merged = 0;
};

/// Slices in time order that do not overlap, under a tree of summaries.
class SliceRow {
public:
    explicit SliceRow(std::vector<Slice> slices) : slices_(std::move(slices)) {}

    std::span<const Slice> slices() const { return slices_; }
    void mark_critical(std::size_t index) { slices_[index].critical = 1; }
    /// The place of the first slice that ends at or after `ns`, which may be the end.
    std::size_t first_reaching(std::int64_t ns) const;

    /// Comes after the last mark, and before the queries below.
    void summarize();
    std::int64_t busy_ns() const;
    /// Costs by the pixel: it goes no further down the tree than to what fits in one. `raster` is reused.
    void rasterize(double from_ns, double ns_per_pixel, int pixels, RowRaster& raster) const;

private:
    /// Some consecutive slices.
    struct Cluster {
        std::int64_t start_ns;
        std::int64_t end_ns;
        std::int64_t busy_ns;
        /// That of its busiest part.
        LabelId label : 31;
        LabelId critical : 1;
        std::uint32_t count;
    };
    class Rasterizer;
    static Cluster cluster_of(const Slice& slice);

    std::vector<Slice> slices_;
    /// Finest first. The last has one cluster.
    std::vector<std::vector<Cluster>> levels_;
};

}  // namespace graphstep
