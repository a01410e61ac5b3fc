#include <gtest/gtest.h>

#include <bit>
#include <future>
#include <random>

#include "core/analysis/graph_outline.h"
#include "core/analysis/streams/stream_analysis.h"
#include "core/streams/stream_workers.h"
#include "tests/core/fixtures.h"

namespace graphstep {
namespace {

using Mask = std::uint64_t;

Edges random_dag(std::mt19937& random, int nodes, double density) {
    Edges needs(nodes);
    for (TaskId node = 0; node < nodes; ++node) {
        for (TaskId need = 0; need < node; ++need) {
            if (std::bernoulli_distribution(density)(random)) {
                needs[node].push_back(need);
            }
        }
    }
    return needs;
}

/// By node, all that reach it.
std::vector<Mask> ancestors_of(const Edges& needs) {
    std::vector<Mask> ancestors(needs.size());
    for (std::size_t node = 0; node < needs.size(); ++node) {
        for (const TaskId need : needs[node]) {
            ancestors[node] |= ancestors[need] | Mask{1} << need;
        }
    }
    return ancestors;
}

bool is_safe(const Edges& needs, const std::vector<int>& stream_of, Edges order) {
    for (TaskId node = 0; node < std::ssize(needs); ++node) {
        for (TaskId earlier = 0; earlier < node; ++earlier) {
            if (stream_of[earlier] == stream_of[node]) {
                order[node].push_back(earlier);
            }
        }
    }
    return std::ranges::equal(ancestors_of(needs), ancestors_of(order),
                              [](Mask needed, Mask kept) { return (needed & ~kept) == 0; });
}

/// Tries every way to put dependent tasks together, with ever more of the edges as waits.
int fewest_waits_by_search(const Edges& needs, std::vector<int>& stream_of, int best) {
    const auto node = static_cast<TaskId>(stream_of.size());
    if (node < std::ssize(needs)) {
        const Mask ancestors = ancestors_of(needs)[node];
        for (int stream = 0; stream <= (node == 0 ? 0 : std::ranges::max(stream_of) + 1); ++stream) {
            bool allowed = true;
            for (TaskId other = 0; other < node; ++other) {
                allowed = allowed && (stream_of[other] != stream || (ancestors >> other & 1) != 0);
            }
            stream_of.push_back(stream);
            best = allowed ? fewest_waits_by_search(needs, stream_of, best) : best;
            stream_of.pop_back();
        }
        return best;
    }
    std::vector<std::pair<TaskId, TaskId>> crossing;
    for (TaskId to = 0; to < node; ++to) {
        for (const TaskId from : needs[to]) {
            if (stream_of[from] != stream_of[to]) {
                crossing.emplace_back(from, to);
            }
        }
    }
    for (Mask chosen = 0; chosen < Mask{1} << crossing.size(); ++chosen) {
        Edges waits(std::popcount(chosen) < best ? node : 0);
        for (std::size_t edge = 0; !waits.empty() && edge < crossing.size(); ++edge) {
            if ((chosen >> edge & 1) != 0) {
                waits[crossing[edge].second].push_back(crossing[edge].first);
            }
        }
        best = !waits.empty() && is_safe(needs, stream_of, waits) ? std::popcount(chosen) : best;
    }
    return best;
}

int width_by_search(const std::vector<Mask>& ancestors) {
    int width = 0;
    for (Mask set = 0; set < Mask{1} << ancestors.size(); ++set) {
        bool independent = true;
        for (std::size_t node = 0; node < ancestors.size(); ++node) {
            independent = independent && ((set >> node & 1) == 0 || (ancestors[node] & set) == 0);
        }
        width = std::max(width, independent ? std::popcount(set) : 0);
    }
    return width;
}

void expect_each_wait_needed(const Edges& needs, const Schedule& schedule) {
    ASSERT_TRUE(is_safe(needs, schedule.stream_of, schedule.waits));
    for (std::size_t task = 0; task < needs.size(); ++task) {
        for (const TaskId other : schedule.waits[task]) {
            Edges fewer = schedule.waits;
            fewer[task].erase_if([&](TaskId need) { return need == other; });
            ASSERT_FALSE(is_safe(needs, schedule.stream_of, fewer));
        }
    }
}

Assignment two_diamonds() {
    return assign_streams(transitive_reduction({{}, {0}, {0}, {0, 1, 2}, {3}, {3}, {3, 4, 5}}));
}

TEST(Streams, CountsAreReportedSeparately) {
    const Assignment found = two_diamonds();
    EXPECT_EQ(
        std::tuple(found.chains, found.schedule.streams, found.schedule.wait_count(), found.concurrency),
        std::tuple(3, 2, 4, 2));
}

TEST(Streams, AgreeWithExhaustiveSearch) {
    std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed)
    for (int trial = 0; trial < 1500; ++trial) {
        const Edges needs = random_dag(random, 1 + trial % 14, 0.1 + 0.1 * (trial % 5));
        const Assignment found = assign_streams(transitive_reduction(needs));
        const std::vector<Mask> ancestors = ancestors_of(needs);
        ASSERT_EQ(found.concurrency, width_by_search(ancestors)) << trial;
        for (std::size_t node = 0; node < needs.size(); ++node) {
            for (std::size_t other = 0; other < node; ++other) {
                ASSERT_TRUE(found.schedule.stream_of[node] != found.schedule.stream_of[other] ||
                            (ancestors[node] >> other & 1) != 0);
            }
        }
        expect_each_wait_needed(needs, found.schedule);
        if (std::vector<int> streams; needs.size() <= 7) {
            ASSERT_EQ(found.schedule.wait_count(), fewest_waits_by_search(needs, streams, 99)) << trial;
        }
    }
}

TEST(Streams, TheReductionKeepsExactlyTheEdgesWithNoDetour) {
    std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed)
    for (int trial = 0; trial < 400; ++trial) {
        Edges needs = random_dag(random, 64, 0.02 + 0.03 * (trial % 6));
        const Edges reduced = transitive_reduction(needs);
        const std::vector<Mask> ancestors = ancestors_of(needs);
        for (IdList& own : needs) {
            Mask covered = 0;
            std::ranges::for_each(own, [&](TaskId need) { covered |= ancestors[need]; });
            own.erase_if([&](TaskId need) { return (covered >> need & 1) != 0; });
        }
        ASSERT_EQ(reduced, needs);
    }
}

TEST(Streams, ACapKeepsTheCriticalPathTogetherAndSlackIsExact) {
    std::mt19937 random(4);  // NOLINT(bugprone-random-generator-seed)
    for (int trial = 0; trial < 200; ++trial) {
        const Edges needs = transitive_reduction(random_dag(random, 30, 0.1));
        std::vector<std::int64_t> times(needs.size());
        std::ranges::generate(times, [&] { return 1 + random() % 100'000; });
        const CriticalPath path = find_critical_path(needs, times);
        const int cap = 1 + trial % 4;
        const Schedule schedule = with_waits(needs, place_on_streams(needs, times, path, cap));
        EXPECT_LE(schedule.streams, cap);
        std::int64_t length = 0;
        for (const TaskId task : path.tasks) {
            EXPECT_EQ(schedule.stream_of[task], 0);
            length += times[task];
        }
        expect_each_wait_needed(needs, schedule);
        EXPECT_EQ(length, simulated_length(needs, times, assign_streams(needs).schedule.stream_of));
        times[trial % 30] += path.slack_ns[trial % 30] + 1;
        EXPECT_EQ(find_critical_path(needs, times).length_ns, length + 1);
    }
}

/// Holds one task back until another has run or plainly cannot, and says whether that one overtook it.
bool overtakes(const Schedule& schedule, TaskId slow, TaskId eager, std::chrono::milliseconds timeout) {
    std::promise<void> ran;
    bool overtook = false;
    StreamWorkers(schedule).run([&](TaskId task) {
        if (task == slow) {
            overtook = ran.get_future().wait_for(timeout) == std::future_status::ready;
        } else if (task == eager) {
            ran.set_value();
        }
    });
    return overtook;
}

TEST(StreamWorkers, RemovingAnyWaitIsCaught) {
    const Schedule schedule = two_diamonds().schedule;
    for (TaskId task = 0; task < std::ssize(schedule.waits); ++task) {
        for (const TaskId other : schedule.waits[task]) {
            EXPECT_FALSE(overtakes(schedule, other, task, std::chrono::milliseconds(30)));
            Schedule broken = schedule;
            broken.waits[task].erase_if([&](TaskId need) { return need == other; });
            EXPECT_TRUE(overtakes(broken, other, task, std::chrono::seconds(60)));
        }
    }
}

TEST(StreamWorkers, AFailureEndsTheRunAndLeavesThemUsable) {
    StreamWorkers workers(two_diamonds().schedule);
    std::atomic<int> ran = 0;
    EXPECT_THROW(
        workers.run([&](TaskId task) { task == 2 ? throw std::range_error("") : ran += task > 2 ? 1 : 0; }),
        std::range_error);
    EXPECT_EQ(ran, 0);
    workers.run([&](TaskId /*task*/) { ++ran; });
    EXPECT_EQ(ran, 7);
}

TEST(TaskGraph, OrdersWritesRandomOpsAndCollectives) {
    const Symbols symbols{{{"aten::any"}, {"c10d::allreduce_"}}};
    graphstep::Run run;
    for (StorageId id = 0; id < 6; ++id) {
        run.storages.emplace_back();
        run.tensors.push_back({id});
    }
    const Argument::List first{{TensorRef{0}}};
    run.ops = {{0, OpKind::allocation, {}, {}, {}, {0}},
               {0, OpKind::work, first, {}, {}, {0}},
               {0, OpKind::work, first, {}, {0}, {1}},
               {0, OpKind::view, first},
               {0, OpKind::work, first, {}, {}, {0}},
               {.operator_id = 0, .arguments = first, .writes = {2}, .generator = 0},
               {.operator_id = 0, .writes = {3}, .generator = 1},
               {1, OpKind::work, {}, {}, {}, {4}},
               {1, OpKind::work, {}, {}, {}, {5}}};
    const TaskGraph graph = build_task_graph(symbols, run);
    EXPECT_EQ(graph.needs, (Edges{{}, {0}, {0, 1}, {}, {3}, {}, {5}}));
    EXPECT_EQ(graph.tasks[0].allocations, std::vector{0});
}

TEST(GraphOutline, FoldsALoopAndKeepsEveryGroupSmall) {
    std::mt19937 random(5);  // NOLINT(bugprone-random-generator-seed)
    CaptureBuilder builder;
    builder.run();
    for (int trip = 0; trip < 500; ++trip) {
        builder.op("mm", 1).op("add", 2).op("tanh", 3);
    }
    for (int op = 0; op < 5000; ++op) {
        builder.op("op" + std::to_string(random() % 50), 4);
    }
    const Capture& capture = builder.capture;
    const Outline outline =
        build_graph_outline(capture.symbols, capture.main(), build_outline(capture)).outline;
    const auto fold = std::ranges::find(outline.nodes, OutlineNode::Kind::repeat, &OutlineNode::kind);
    EXPECT_EQ(fold->title.get() + fold->detail.get(), "mm, add, …×500");
    EXPECT_EQ(std::ranges::count(outline.node_of_op, no_id), 0);
    EXPECT_TRUE(std::ranges::all_of(outline.nodes,
                                    [](const OutlineNode& node) { return node.children.size() <= 60; }));
}

}  // namespace
}  // namespace graphstep
