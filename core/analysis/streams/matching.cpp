#include <algorithm>
#include <utility>

#include "core/analysis/streams/dag.h"

namespace graphstep {
namespace {

/// Grows a matching along augmenting paths. The searches of one phase share their marks, so a phase takes
/// about one pass over the graph; a phase that finds nothing proves that the matching is the largest.
class Augmenter {
public:
    /// With `transitive`, a pair may be joined by any path, which is walked instead of being stored. `fixed`
    /// marks the nodes whose pair with the node before them must stay.
    Augmenter(const Edges& successors, Matching matching, bool transitive, std::vector<bool> fixed)
        : successors_(successors),
          matching_(std::move(matching)),
          transitive_(transitive),
          fixed_(std::move(fixed)),
          looked_(successors.size()) {}

    Matching run() && {
        for (bool grew = true; grew;) {
            grew = false;
            seen_.assign(2 * successors_.size(), false);
            tried_.assign(2 * successors_.size(), 0);
            // From the end, so that each node finds a partner near it.
            for (auto node = static_cast<TaskId>(successors_.size()) - 1; node >= 0; --node) {
                grew = (matching_.next[node] < 0 && augment(node)) || grew;
            }
        }
        return std::move(matching_);
    }

private:
    /// A search is either finding a new partner for a node, or has reached the node on its way.
    static std::size_t seeking(TaskId node) { return 2 * static_cast<std::size_t>(node); }
    static std::size_t reached(TaskId node) { return seeking(node) + 1; }

    /// A node that has a partner keeps one, so no successor needs a second look.
    TaskId free_successor(TaskId node) {
        std::size_t& edge = looked_[node];
        while (edge < successors_[node].size() && matching_.previous[successors_[node][edge]] >= 0) {
            ++edge;
        }
        return edge < successors_[node].size() ? successors_[node][edge] : -1;
    }

    bool augment(TaskId start) {
        stack_.assign(1, seeking(start));
        while (!stack_.empty()) {
            const std::size_t state = stack_.back();
            const auto node = static_cast<TaskId>(state / 2);
            const bool goes_on = state == seeking(node) || transitive_;
            seen_[state] = true;
            if (const TaskId free = goes_on ? free_successor(node) : -1; free >= 0) {
                rematch(free);
                return true;
            }
            std::size_t& edge = tried_[state];
            while (goes_on && edge < successors_[node].size() && seen_[reached(successors_[node][edge])]) {
                ++edge;
            }
            if (goes_on && edge < successors_[node].size()) {
                stack_.push_back(reached(successors_[node][edge]));
            } else if (state == reached(node) && !fixed_[node] && !seen_[seeking(matching_.previous[node])]) {
                stack_.push_back(seeking(matching_.previous[node]));
            } else {
                stack_.pop_back();
            }
        }
        return false;
    }

    /// Each node that was seeking takes the partner that the one after it gives up.
    void rematch(TaskId partner) {
        for (; !stack_.empty(); stack_.pop_back()) {
            const auto node = static_cast<TaskId>(stack_.back() / 2);
            if (stack_.back() == seeking(node)) {
                matching_.previous[partner] = node;
                partner = std::exchange(matching_.next[node], partner);
            } else if (transitive_) {
                // Any number of pairs may pass through one node.
                seen_[stack_.back()] = false;
            }
        }
    }

    const Edges& successors_;
    Matching matching_;
    bool transitive_;
    std::vector<bool> fixed_;
    std::vector<std::size_t> looked_;
    std::vector<bool> seen_;
    std::vector<std::size_t> tried_;
    std::vector<std::size_t> stack_;
};

}  // namespace

int Matching::paths() const {
    return static_cast<int>(std::ranges::count(previous, -1));
}

Matching match_edges(const Edges& successors) {
    // Of the many largest matchings, one that follows the long way through a fork makes the plainest picture.
    const auto count = static_cast<TaskId>(successors.size());
    std::vector<int> height(count);
    std::vector<int> depth(count);
    for (TaskId node = 0; node < count; ++node) {
        for (const TaskId successor : successors[node]) {
            depth[successor] = std::max(depth[successor], depth[node] + 1);
        }
    }
    std::vector<std::pair<TaskId, TaskId>> edges;
    for (TaskId node = count - 1; node >= 0; --node) {
        for (const TaskId successor : successors[node]) {
            height[node] = std::max(height[node], height[successor] + 1);
            edges.emplace_back(node, successor);
        }
    }
    std::ranges::stable_sort(edges, std::greater(),
                             [&](const auto& edge) { return depth[edge.first] + height[edge.second]; });
    Matching greedy(count);
    for (const auto& [from, to] : edges) {
        if (greedy.next[from] < 0 && greedy.previous[to] < 0) {
            greedy.next[from] = to;
            greedy.previous[to] = from;
        }
    }
    return Augmenter(successors, std::move(greedy), false, std::vector<bool>(count)).run();
}

Matching join_paths(const Edges& successors, Matching paths) {
    std::vector<bool> fixed;
    std::ranges::transform(paths.previous, std::back_inserter(fixed),
                           [](TaskId previous) { return previous >= 0; });
    return Augmenter(successors, std::move(paths), true, std::move(fixed)).run();
}

// By Dilworth's theorem, the fewest paths of the closure that cover the graph.
int width_of(const Edges& successors, Matching paths) {
    return Augmenter(successors, std::move(paths), true, std::vector<bool>(successors.size())).run().paths();
}

}  // namespace graphstep
