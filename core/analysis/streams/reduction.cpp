#include <queue>

#include <algorithm>
#include <utility>

#include "core/analysis/streams/dag.h"

namespace graphstep {
namespace {

/// Settles most questions of "is there a path" in constant time, and leaves the rest to a search.
class PathHints {
public:
    explicit PathHints(const Edges& needs)
        : level_(needs.size()),
          parent_(needs.size(), -1),
          first_(needs.size()),
          size_(needs.size(), 1),
          late_order_(needs.size()) {
        const auto count = static_cast<TaskId>(needs.size());
        for (TaskId node = 0; node < count; ++node) {
            for (const TaskId need : needs[node]) {
                if (level_[need] + 1 >= level_[node]) {
                    level_[node] = level_[need] + 1;
                    parent_[node] = need;
                }
            }
        }
        for (TaskId node = count - 1; node >= 0; --node) {
            if (parent_[node] >= 0) {
                size_[parent_[node]] += size_[node];
            }
        }
        std::vector<TaskId> unused(count);
        TaskId next_root = 0;
        for (TaskId node = 0; node < count; ++node) {
            TaskId& slot = parent_[node] < 0 ? next_root : unused[parent_[node]];
            first_[node] = slot;
            slot += size_[node];
            unused[node] = first_[node] + 1;
        }
        order_latest_first(needs);
    }

    /// Along the tree in which each node hangs from its deepest predecessor.
    bool surely_reaches(TaskId from, TaskId to) const {
        return first_[from] < first_[to] && first_[to] < first_[from] + size_[from];
    }
    bool may_reach(TaskId from, TaskId to) const {
        return level_[from] < level_[to] && late_order_[from] < late_order_[to];
    }

private:
    /// A second topological order, as unlike the numbering as can be. A path runs forwards in both.
    void order_latest_first(const Edges& needs) {
        const Edges successors = reversed(needs);
        std::vector<std::size_t> missing;
        std::priority_queue<TaskId> ready;
        for (const IdList& own : needs) {
            if (own.empty()) {
                ready.push(static_cast<TaskId>(missing.size()));
            }
            missing.push_back(own.size());
        }
        for (TaskId place = 0; !ready.empty(); ++place) {
            const TaskId node = ready.top();
            ready.pop();
            late_order_[node] = place;
            for (const TaskId successor : successors[node]) {
                if (--missing[successor] == 0) {
                    ready.push(successor);
                }
            }
        }
    }

    std::vector<TaskId> level_;
    std::vector<TaskId> parent_;
    std::vector<TaskId> first_;
    std::vector<TaskId> size_;
    std::vector<TaskId> late_order_;
};

class Reducer {
public:
    explicit Reducer(const Edges& needs)
        : needs_(needs),
          hints_(needs),
          successors_(needs.size()),
          reaches_(needs.size(), -1),
          searched_(needs.size(), -1) {}

    Edges run() && {
        Edges kept(needs_.size());
        for (TaskId node = 0; node < std::ssize(needs_); ++node) {
            for (const TaskId need : needs_[node]) {
                reaches_[need] = node;
            }
            std::ranges::copy_if(needs_[node], std::back_inserter(kept[node]), [&](TaskId need) {
                return need == needs_[node].back() || !has_detour(need, node);
            });
            for (const TaskId need : kept[node]) {
                successors_[need].push_back(node);
            }
        }
        return kept;
    }

private:
    /// What one search learns of the nodes that it passes serves the others for the same target.
    bool has_detour(TaskId from, TaskId target) {
        stack_.assign(1, {from, 0});
        while (!stack_.empty()) {
            auto& [node, edge] = stack_.back();
            if (edge == successors_[node].size()) {
                stack_.pop_back();
                continue;
            }
            const TaskId next = successors_[node][edge++];
            if (reaches_[next] == target || hints_.surely_reaches(next, target)) {
                for (const auto& [passed, unused] : stack_) {
                    reaches_[passed] = target;
                }
                return true;
            }
            if (std::exchange(searched_[next], target) != target && hints_.may_reach(next, target)) {
                stack_.emplace_back(next, 0);
            }
        }
        return false;
    }

    const Edges& needs_;
    PathHints hints_;
    /// Of the reduced graph so far, which has the same paths.
    Edges successors_;
    /// By node, the latest target that it is known to reach, and for which it has been searched.
    std::vector<TaskId> reaches_;
    std::vector<TaskId> searched_;
    std::vector<std::pair<TaskId, std::size_t>> stack_;
};

}  // namespace

Edges reversed(const Edges& edges) {
    Edges other(edges.size());
    for (TaskId node = 0; node < std::ssize(edges); ++node) {
        for (const TaskId end : edges[node]) {
            other[end].push_back(node);
        }
    }
    return other;
}

Edges transitive_reduction(const Edges& needs) {
    return Reducer(needs).run();
}

}  // namespace graphstep
