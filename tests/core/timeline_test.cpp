#include <gtest/gtest.h>

#include <random>

#include "core/import/event_parser.h"
#include "core/timeline/activity.h"
#include "core/timeline/arrangement.h"
#include "core/timeline/assembly.h"
#include "core/timeline/gpu_links.h"
#include "core/timeline/trace_critical_path.h"

namespace graphstep {
namespace {

constexpr std::int64_t horizon_ns = 4000;

std::vector<Slice> random_slices(unsigned seed, int count, int longest) {
    std::mt19937 random(seed);
    std::vector<Slice> slices(count);
    for (Slice& slice : slices) {
        slice.time = {static_cast<std::int64_t>(random() % (horizon_ns - longest)),
                      static_cast<std::int64_t>(random() % longest)};
    }
    return slices;
}

Timeline timeline_of(const std::vector<std::vector<Slice>>& lanes, Layer layer) {
    Timeline timeline;
    timeline.labels.add({SliceKind::kernel, "k"});
    timeline.sections.push_back({.duration_ns = horizon_ns});
    for (const std::vector<Slice>& slices : lanes) {
        const auto stream = std::ssize(timeline.lanes);
        add_rows(timeline,
                 add_lane(timeline, {0, "stream " + std::to_string(stream), LaneKind::stream, 0, stream}),
                 layer, slices);
    }
    finish_timeline(timeline);
    return timeline;
}

TEST(Timeline, RowsKeepEverySliceAndNeverOverlap) {
    for (const Layer layer : {Layer::nest, Layer::work}) {
        const Timeline timeline = timeline_of({random_slices(1, 900, 60)}, layer);
        std::size_t kept = 0;
        for (const RowId row : timeline.lanes[0].rows) {
            kept += timeline.slices(row).size();
            EXPECT_EQ(std::ranges::adjacent_find(timeline.slices(row),
                                                 [](const Slice& left, const Slice& right) {
                                                     return left.time.end_ns() > right.time.start_ns;
                                                 }),
                      timeline.slices(row).end());
        }
        EXPECT_EQ(kept, 900);
        EXPECT_LT(timeline.lanes[0].rows.size(), 40) << "crossing slices must not build a staircase";
    }
}

TEST(Timeline, ASliceLiesUnderTheOneThatHoldsIt) {
    const Timeline timeline =
        timeline_of({{{{20, 5}}, {{0, 100}}, {{0, 50}}, {{50, 0}}, {{100, 9}}}}, Layer::nest);
    const auto starts = [&](RowId row) {
        std::vector<std::int64_t> found;
        std::ranges::transform(timeline.slices(row), std::back_inserter(found),
                               [](const Slice& slice) { return slice.time.start_ns; });
        return found;
    };
    EXPECT_EQ(starts(0), (std::vector<std::int64_t>{0, 100}));
    EXPECT_EQ(starts(1), (std::vector<std::int64_t>{0, 50}));
    EXPECT_EQ(starts(2), (std::vector<std::int64_t>{20}));
}

TEST(Timeline, BusyTimeOverlapAndGapsEqualACountOfEachNanosecond) {
    for (unsigned seed = 0; seed < 20; ++seed) {
        const std::vector<std::vector<Slice>> lanes{random_slices(seed, 60, 40),
                                                    random_slices(seed + 99, 30, 90)};
        const Timeline timeline = timeline_of(lanes, Layer::work);
        const Interval range{seed * 37, 2500};
        Occupancy counted;
        std::int64_t total = 0;
        for (std::int64_t ns = range.start_ns; ns < range.end_ns(); ++ns) {
            const auto covers = [ns](const Slice& slice) {
                return slice.time.start_ns <= ns && ns < slice.time.end_ns();
            };
            const auto running =
                std::ranges::count_if(lanes[0], covers) + std::ranges::count_if(lanes[1], covers);
            counted = {counted.busy_ns + (running > 0 ? 1 : 0), counted.overlap_ns + (running > 1 ? 1 : 0)};
            total += running;
        }
        std::int64_t idle = 0;
        const std::vector<RowId> rows = timeline.rows_in(0, Layer::work);
        const Occupancy swept =
            sweep_activity(timeline, rows, range, [&](Interval gap) { idle += gap.duration_ns; });
        EXPECT_EQ(swept.busy_ns, counted.busy_ns);
        EXPECT_EQ(swept.overlap_ns, counted.overlap_ns);
        EXPECT_EQ(idle, range.duration_ns - counted.busy_ns);
        EXPECT_EQ(totals_by_name(timeline, rows, range).at(0).total_ns, total);
    }
}

TEST(Timeline, ARasterMissesNoSliceAtAnyZoom) {
    std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed)
    std::vector<Slice> slices;
    for (std::int64_t now = 0; slices.size() < 50'000;
         now += slices.back().time.duration_ns + (random() % 500 == 0 ? 100'000 : random() % 9)) {
        slices.push_back({{now, static_cast<std::int64_t>(random() % 100 == 0 ? 5000 : random() % 20)}});
    }
    SliceRow row(slices);
    row.summarize();
    RowRaster raster;
    for (const int pixels : {1, 7, 300, 5000, 400'000}) {
        const double ns_per_pixel = static_cast<double>(slices.back().time.end_ns() + 1) / pixels;
        row.rasterize(0, ns_per_pixel, pixels, raster);
        EXPECT_EQ(raster.merged + std::ssize(raster.wide), std::ssize(slices));
        EXPECT_EQ(std::ssize(raster.wide), std::ranges::count_if(slices, [&](const Slice& slice) {
                      return static_cast<double>(slice.time.duration_ns) >= ns_per_pixel;
                  }));
        for (const Slice& slice : slices) {
            const auto pixel =
                static_cast<std::size_t>(static_cast<double>(slice.time.start_ns) / ns_per_pixel);
            ASSERT_TRUE(static_cast<double>(slice.time.duration_ns) >= ns_per_pixel ||
                        !raster.pixel_summaries[pixel].empty());
        }
    }
}

TEST(Timeline, QuietStreamsShareLinesOnlyWhereTheyDoNotMeet) {
    const auto timeline = std::make_shared<Timeline>(
        timeline_of({{{{0, 3000}}}, {{{10, 5}}}, {{{20, 5}}}, {{{22, 5}}}}, Layer::work));
    const Arrangement packed({timeline}, {.pack = true}, Medium::screen);
    ASSERT_EQ(packed.bands.size(), 4);
    EXPECT_EQ(packed.bands[1].name, "stream 0");
    EXPECT_EQ(packed.bands[2].name, "3 quiet streams");
    EXPECT_EQ(packed.bands[2].lines, (std::vector<std::vector<RowId>>{{1, 2}, {3}}));
}

TEST(Timeline, TheCriticalPathCrossesStreamsAndTheHost) {
    Timeline timeline;
    timeline.sections.push_back({.duration_ns = 1'000'000});
    const auto slice = [&](const char* name, SliceKind kind, std::int64_t start_us, std::int64_t us,
                           std::uint32_t call) {
        return Slice{{1000 * start_us, 1000 * us}, timeline.labels.add({kind, name}), 0, call};
    };
    using enum SliceKind;
    add_rows(timeline, add_lane(timeline, {}), Layer::calls,
             {slice("launch long", launch, 0, 5, 1), slice("launch short", launch, 10, 5, 2),
              slice("launch joined", launch, 20, 5, 5), slice("sync", sync, 30, 380, 6),
              slice("launch last", launch, 600, 5, 7)});
    const LaneId first = add_lane(timeline, {0, "", LaneKind::stream});
    const LaneId second = add_lane(timeline, {0, "", LaneKind::stream});
    add_rows(timeline, first, Layer::work, {slice("long", kernel, 8, 300, 1)});
    add_rows(timeline, second, Layer::work,
             {slice("short", kernel, 18, 50, 2), slice("joined", kernel, 310, 90, 5),
              slice("last", kernel, 610, 50, 7)});
    link_gpu_work(timeline, 0, std::array{TracedEventWait{second, first, 4, 3}});
    mark_critical_path(timeline, 0);
    std::vector<std::string_view> path;
    timeline.for_each_slice(std::array{0, 1, 2}, [&](SliceRef /*at*/, const Slice& found) {
        if (found.critical != 0) {
            path.push_back(timeline.labels[found.label].name);
        }
    });
    EXPECT_EQ(path, (std::vector<std::string_view>{"launch long", "sync", "launch last", "long", "joined",
                                                   "last"}));
    EXPECT_TRUE(timeline.sections[0].critical_path.starts_with(
        "660 µs, of which 67% is GPU work and 32% on the host"))
        << timeline.sections[0].critical_path;
}

TEST(Timeline, TimesAreReadAsDecimals) {
    EXPECT_EQ(nanoseconds_of("1695835543008415.123"), 1'695'835'543'008'415'123);
    EXPECT_EQ(nanoseconds_of("-0.0015"), -2);
    EXPECT_EQ(nanoseconds_of("2.9999999999"), 3000);
    EXPECT_EQ(nanoseconds_of("1.5e3"), 1'500'000);
    for (const char* bad : {"", "-", ".", "12x", "nan", "inf", "1695835543008415123"}) {
        EXPECT_FALSE(nanoseconds_of(bad)) << bad;
    }
}

TEST(Labels, KeepTextsOfAnyLengthAndAreFoundAgainWithoutTheirIndex) {
    std::vector<std::string> names;
    for (const std::size_t size : {0, 254, 255, 256, 300'000, 17'000'000, 1}) {
        names.emplace_back(size, 'x');
    }
    for (int number = 0; number < 50'000; ++number) {
        names.push_back(std::to_string(number));
    }
    const auto label_named = [](std::string_view name) {
        return Label{SliceKind::idle, name, "category", name.substr(0, 255)};
    };
    Labels labels;
    for (const std::string& name : names) {
        labels.add(label_named(name));
    }
    labels.drop_index();

    for (LabelId id = 0; id < names.size(); ++id) {
        const Label given = label_named(names[id]);
        ASSERT_EQ(labels.add(given), id);
        const Label kept = labels[id];
        ASSERT_TRUE(std::tie(kept.kind, kept.name, kept.category, kept.arguments, kept.title) ==
                    std::tie(given.kind, given.name, given.category, given.arguments, given.name))
            << id;
    }
}

}  // namespace
}  // namespace graphstep
