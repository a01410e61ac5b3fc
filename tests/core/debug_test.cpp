#include <gtest/gtest.h>

#include <random>
#include <set>

#include "core/base/error.h"
#include "core/debugger/breakpoint.h"
#include "core/debugger/geometry.h"
#include "core/debugger/lineage.h"
#include "core/debugger/tensor_grid_layout.h"
#include "tests/core/fixtures.h"

namespace graphstep {
namespace {

/// The first op of each node at which the breakpoint is tested, or its error.
std::string places_of(const std::string& text) {
    CaptureBuilder builder;
    builder.run()
        .op("mm", 3, {}, 4, "a")
        .op("add", 3, {}, 4, "a")
        .op("relu", 4)
        .op("mm", 3, {}, 4, "b if c")
        .op("sin", 9)
        .op("sin", 9);
    const Capture& capture = builder.capture;
    const Outline outline = build_outline(capture);
    std::string places;
    try {
        for (const NodeId node : parse_breakpoint(capture.symbols, capture.main(), outline, text).nodes) {
            places += std::to_string(outline[node].first_op);
        }
    } catch (const InputError& error) {
        return error.what();
    }
    return places;
}

TEST(Breakpoints, NamePlaces) {
    for (const auto& [text, places] :
         std::initializer_list<std::pair<const char*, const char*>>{{"2", "2"},
                                                                    {" op  5 ", "5"},
                                                                    {"mm", "03"},
                                                                    {"type aten::s*", "45"},
                                                                    {"a", "0"},
                                                                    {"module b* if nan", "3"},
                                                                    {"model.py:3", "03"},
                                                                    {"home/model.py:3 if max > 1", "013"},
                                                                    {"model.py:9", "45"},
                                                                    {"NaN or inf", "012345"},
                                                                    {"abs>=1e3", "012345"}}) {
        EXPECT_EQ(places_of(text), places) << text;
    }
}

TEST(Breakpoints, SayWhatIsWrong) {
    for (const auto& [text, words] :
         std::initializer_list<std::pair<const char*, const char*>>{{"", "needs a place"},
                                                                    {"op 6", "no op 6"},
                                                                    {"odel.py:3", "file named odel.py"},
                                                                    {"model.py:5", "runs no op"},
                                                                    {"conv", "no module, op type"},
                                                                    {"mm if", "is missing"},
                                                                    {"if mean", "needs a limit"},
                                                                    {"abs > 1 or", "not '1 or'"},
                                                                    {"size > 2", "is no condition"}}) {
        EXPECT_NE(places_of(text).find(words), std::string::npos) << text << ": " << places_of(text);
    }
}

TEST(Conditions, AreUndecidedWhereAFigureIsMissing) {
    const auto holds = [](const char* text) {
        return Condition::parse(text).holds([](Quantity quantity) {
            return quantity == Quantity::error ? std::nullopt : std::optional(2.0);
        });
    };
    EXPECT_EQ(holds("max >= 2 and min < 3"), true);
    EXPECT_EQ(holds("max > 2"), false);
    EXPECT_EQ(holds("error > 1 or max > 2"), std::nullopt);
    EXPECT_EQ(holds("error > 1 or nan"), true);
    EXPECT_EQ(holds("error > 1 and max > 2"), false);
}

TEST(Breakpoints, TheNextStopIsTheNearestEitherWay) {
    const std::vector<NodeId> nodes{2, 3, 5, 8, 9, 13};
    std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed)
    for (int trial = 0; trial < 500; ++trial) {
        std::set<Cursor> hits;
        for (int hit = trial % 4; hit > 0; --hit) {
            hits.insert({static_cast<int>(random() % 3), nodes[random() % nodes.size()]});
        }
        const Cursor from{static_cast<int>(random() % 3), static_cast<NodeId>(random() % 15)};
        const auto next = [&](bool backwards) {
            return next_stop(nodes, from, 3, backwards, [&](Cursor at) { return hits.contains(at); });
        };
        EXPECT_EQ(next(false), hits.upper_bound(from) == hits.end() ? std::nullopt
                                                                    : std::optional(*hits.upper_bound(from)));
        EXPECT_EQ(next(true), hits.lower_bound(from) == hits.begin()
                                  ? std::nullopt
                                  : std::optional(*std::prev(hits.lower_bound(from))));
    }
}

TEST(Geometry, FindsAnElementInAnyViewThatHasIt) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    for (int trial = 0; trial < 300; ++trial) {
        Tensor view{0, "float32", static_cast<std::int64_t>(random() % 5)};
        std::vector<std::int64_t> sizes;
        std::vector<std::int64_t> strides;
        for (int axis = trial % 4; axis > 0; --axis) {
            sizes.push_back(random() % 5);
            strides.push_back(random() % 9);
        }
        view.sizes = sizes;
        view.strides = strides;
        std::set<std::int64_t> offsets;
        for (std::int64_t flat = 0; flat < view.element_count(); ++flat) {
            offsets.insert(element_of(view, index_in_tensor(parse_slice("", view.sizes), flat)).offset);
        }
        for (std::int64_t half = 0; half < 200; ++half) {
            const auto index = index_of(view, {0, "bfloat16", half});
            ASSERT_EQ(index.has_value(), offsets.contains(half / 2));
            EXPECT_TRUE(!index || element_of(view, *index).offset == half / 2);
        }
    }
}

TEST(Sheets, GiveEachElementOneCell) {
    for (const std::vector<std::int64_t>& sizes :
         std::vector<std::vector<std::int64_t>>{{}, {0, 3}, {7}, {1, 50}, {3, 1, 4}, {2, 5, 3, 4}}) {
        for (const TensorGridLayout::Kind kind :
             {TensorGridLayout::Kind::table, TensorGridLayout::Kind::mosaic}) {
            const TensorGridLayout grid(kind, sizes);
            std::int64_t filled = 0;
            for (std::int64_t flat = 0; flat < grid.rows() * grid.columns(); ++flat) {
                const TensorGridLayout::Cell cell{flat / grid.columns(), flat % grid.columns()};
                if (const std::optional<std::int64_t> element = grid.stretch_at(cell).first) {
                    EXPECT_EQ(grid.cell_of(*element), cell);
                    ++filled;
                }
            }
            EXPECT_EQ(filled, Tensor{.sizes = sizes}.element_count());
        }
    }
}

TEST(Lineage, FollowsOnlyTheViewsThatOverlap) {
    graphstep::Run run;
    run.storages = {Storage()};
    run.tensors = {{0, "float32", 0, {8}, {1}}, {0, "float32", 0, {4}, {1}}, {0, "float32", 4, {4}, {1}}};
    const auto write = [](TensorId view) {
        return Op{.arguments = {{TensorRef{view}}}, .results = {{TensorRef{view}}}, .writes = {0}};
    };
    const auto read = [](TensorId view) { return Op{.arguments = {{TensorRef{view}}}, .reads = {0}}; };
    run.ops = {write(0), write(2), read(2), read(0), write(0), read(1)};
    EXPECT_EQ(producer_of(run, 1, 4), 0);
    EXPECT_EQ(producer_of(run, 0, 4), 1);
    EXPECT_EQ(producer_of(run, 0, 0), no_id);
    EXPECT_EQ(consumers_of(run, 1, 1), std::vector{3});
    EXPECT_EQ(aliases_of(run, 0).size(), 2);
}

}  // namespace
}  // namespace graphstep
