#include "core/timeline/slice_row.h"

#include <algorithm>
#include <cmath>

namespace graphstep {
namespace {

constexpr std::size_t cluster_parts = 4;

}  // namespace

class SliceRow::Rasterizer {
public:
    Rasterizer(const SliceRow& row, double from_ns, double ns_per_pixel, RowRaster& raster)
        : row_(row),
          from_ns_(from_ns),
          pixels_per_ns_(1 / ns_per_pixel),
          pixels_(static_cast<double>(raster.pixel_summaries.size())),
          raster_(raster) {}

    /// The parts of one cluster. Those of level 0 are slices.
    void descend(std::size_t level, std::size_t index) {
        const std::size_t size = level == 0 ? row_.slices_.size() : row_.levels_[level - 1].size();
        for (std::size_t part = index * cluster_parts; part < std::min(size, (index + 1) * cluster_parts);
             ++part) {
            const Cluster cluster =
                level == 0 ? cluster_of(row_.slices_[part]) : row_.levels_[level - 1][part];
            const double left = (static_cast<double>(cluster.start_ns) - from_ns_) * pixels_per_ns_;
            const double right = (static_cast<double>(cluster.end_ns) - from_ns_) * pixels_per_ns_;
            if (right < 0 || left >= pixels_) {
                continue;
            }
            if (right - left < 1) {
                spread(cluster, left, right);
            } else if (level > 0) {
                descend(level - 1, part);
            } else {
                raster_.wide.push_back(&row_.slices_[part]);
                // Specks beside it would otherwise look idler than their pixels are.
                add_busy(left, std::ceil(left) - left);
                add_busy(right, right - std::floor(right));
            }
        }
    }

private:
    void spread(const Cluster& cluster, double left, double right) {
        raster_.merged += cluster.count;
        const auto last = static_cast<std::int64_t>(right);
        const auto border = static_cast<double>(last);
        const double share_before = left < border ? (border - left) / (right - left) : 0;
        if (share_before > 0 && last > 0) {
            add(cluster, last - 1, share_before);
        }
        if (share_before < 1 && border < pixels_) {
            add(cluster, last, 1 - share_before);
        }
    }

    void add_busy(double x, double pixels) {
        if (x >= 0 && x < pixels_) {
            raster_.pixel_summaries[static_cast<std::size_t>(x)].busy_ns +=
                static_cast<float>(pixels / pixels_per_ns_);
        }
    }

    void add(const Cluster& cluster, std::int64_t pixel, double share) {
        PixelSummary& summary = raster_.pixel_summaries[pixel];
        const auto busy = static_cast<float>(share * static_cast<double>(cluster.busy_ns));
        summary.busy_ns += busy;
        summary.critical = summary.critical || cluster.critical != 0;
        if (busy > summary.labelled_ns) {
            summary.labelled_ns = busy;
            summary.label = cluster.label;
        }
    }

    const SliceRow& row_;
    double from_ns_;
    double pixels_per_ns_;
    double pixels_;
    RowRaster& raster_;
};

SliceRow::Cluster SliceRow::cluster_of(const Slice& slice) {
    return {slice.time.start_ns, slice.time.end_ns(), slice.time.duration_ns, slice.label, slice.critical, 1};
}

std::size_t SliceRow::first_reaching(std::int64_t ns) const {
    return std::ranges::lower_bound(slices_, ns, {}, [](const Slice& slice) { return slice.time.end_ns(); }) -
           slices_.begin();
}

void SliceRow::summarize() {
    levels_.clear();
    for (std::size_t parts = slices_.size(); parts > (levels_.empty() ? 0 : 1);
         parts = levels_.back().size()) {
        std::vector<Cluster> level;
        level.reserve(parts / cluster_parts + 1);
        std::int64_t busiest = 0;
        for (std::size_t index = 0; index < parts; ++index) {
            const Cluster part = levels_.empty() ? cluster_of(slices_[index]) : levels_.back()[index];
            if (index % cluster_parts == 0) {
                level.push_back(part);
                busiest = part.busy_ns;
                continue;
            }
            Cluster& whole = level.back();
            whole.end_ns = part.end_ns;
            whole.busy_ns += part.busy_ns;
            whole.count += part.count;
            whole.critical |= part.critical;
            whole.label = part.busy_ns > busiest ? part.label : whole.label;
            busiest = std::max(busiest, part.busy_ns);
        }
        levels_.push_back(std::move(level));
    }
}

std::int64_t SliceRow::busy_ns() const {
    return levels_.empty() ? 0 : levels_.back().front().busy_ns;
}

void SliceRow::rasterize(double from_ns, double ns_per_pixel, int pixels, RowRaster& raster) const {
    raster.pixel_summaries.assign(std::max(pixels, 0), {});
    raster.wide.clear();
    raster.merged = 0;
    if (pixels > 0) {
        Rasterizer(*this, from_ns, ns_per_pixel, raster).descend(levels_.size(), 0);
    }
}

}  // namespace graphstep
