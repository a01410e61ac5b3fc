// How long the timeline takes to paint a frame at 100,000 slices and at 10 million.

#include <spdlog/fmt/fmt.h>

#include <QApplication>

#include <algorithm>
#include <random>

#include "core/base/clock.h"
#include "core/timeline/assembly.h"
#include "views/theme/theme.h"
#include "views/timeline/timeline_canvas.h"

namespace graphstep {
namespace {

constexpr QSize frame_size(1600, 700);
constexpr int frames_a_view = 31;
constexpr int zoom_steps = 14;
constexpr int streams = 8;
constexpr int threads = 2;
constexpr int depth = 3;
constexpr int names = 200;

/// Ops three deep on each thread, and kernels of all lengths, one in eight with an arrow from its op.
OpenedFile generated_trace(int slices) {
    const auto timeline = std::make_shared<Timeline>();
    timeline->sections.emplace_back();
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    std::lognormal_distribution<double> length(9, 1);
    const int per_row = slices / (streams + threads * depth);
    for (int index = 0; index < threads + streams; ++index) {
        const bool is_stream = index >= threads;
        const LaneId lane = add_lane(
            *timeline, {0, fmt::format("lane {}", index), is_stream ? LaneKind::stream : LaneKind::host});
        std::vector<Slice> made;
        std::int64_t now = 0;
        for (int count = 0; count < per_row; ++count) {
            const auto duration = static_cast<std::int64_t>(length(random)) + 10;
            for (int level = 0; level < (is_stream ? 1 : depth); ++level) {
                const SliceKind kind = !is_stream        ? SliceKind::op
                                       : count % 16 == 0 ? SliceKind::copy
                                                         : SliceKind::kernel;
                made.push_back({{now + level * duration / 8, duration - level * duration / 4},
                                timeline->labels.add(
                                    {kind, fmt::format("some_operation_number_{}", random() % names)})});
            }
            now += duration + static_cast<std::int64_t>(length(random) / 3);
        }
        timeline->sections[0].duration_ns = std::max(timeline->sections[0].duration_ns, now);
        add_rows(*timeline, lane, is_stream ? Layer::work : Layer::nest, std::move(made));
    }
    const RowId first_stream = threads * depth;
    timeline->for_each_slice(std::array{first_stream}, [&](SliceRef at, const Slice& slice) {
        const std::size_t op = timeline->rows[0].content.first_reaching(slice.time.start_ns);
        if (op > 0) {
            add_arrow(*timeline, ArrowKind::launch, {0, static_cast<std::uint32_t>(op - 1)}, at);
        }
    });
    finish_timeline(*timeline);
    return {"generated", timeline};
}

class Screen {
public:
    explicit Screen(int slices) {
        state_.open({generated_trace(slices)});
        canvas_.emplace(state_, QApplication::font());
        canvas_->size = frame_size;
    }

    double whole_ns() const { return static_cast<double>(state_.arrangement().extent().duration_ns); }

    /// Each frame shows another place, so the slices do not come from the processor's cache.
    double frame_ms(double span_ns) {
        const double start =
            std::uniform_real_distribution<double>(0, std::max(whole_ns() - span_ns, 0.0))(random_);
        state_.show(start, start + span_ns);
        const std::int64_t began = now_ns();
        QPainter painter(&image_);
        canvas_->paint(painter);
        return static_cast<double>(now_ns() - began) / 1e6;
    }

private:
    TimelineState state_;
    std::optional<TimelineCanvas> canvas_;
    QImage image_{frame_size, QImage::Format_RGB32};
    std::mt19937 random_{2};  // NOLINT(bugprone-random-generator-seed)
};

/// The medians of frames that take turns.
std::pair<double, double> compare(Screen& small, double small_span, Screen& large, double large_span) {
    std::array<std::vector<double>, 2> times;
    for (int frame = 0; frame < frames_a_view; ++frame) {
        times[0].push_back(small.frame_ms(small_span));
        times[1].push_back(large.frame_ms(large_span));
    }
    std::ranges::sort(times[0]);
    std::ranges::sort(times[1]);
    return {times[0][frames_a_view / 2], times[1][frames_a_view / 2]};
}

void report() {
    Screen small(100'000);
    Screen large(10'000'000);
    fmt::print("\nA frame of the timeline at 10 million slices, over one at 100,000\n");
    fmt::print("  {:>10}  {:>28}  {:>28}\n", "zoom", "the same time in view", "the same part in view");
    for (int step = 0; step < zoom_steps; ++step) {
        const double zoom = std::pow(4, step);
        const double span = large.whole_ns() / zoom;
        fmt::print("  {:>10.0f}", zoom);
        for (const double small_span : {std::min(span, small.whole_ns()), small.whole_ns() / zoom}) {
            const auto [few, many] = compare(small, small_span, large, span);
            fmt::print("  {:5.2f}x ({:5.1f} ms, {:5.1f} ms)", many / few, many, few);
        }
        fmt::print("\n");
    }
}

}  // namespace
}  // namespace graphstep

// NOLINTNEXTLINE(bugprone-exception-escape): a benchmark may end on any error
int main(int argc, char** argv) {
    qputenv("QT_QPA_PLATFORM", "offscreen");
    const QApplication application(argc, argv);
    graphstep::apply_theme();
    graphstep::report();
}
