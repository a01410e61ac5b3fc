#include "core/analysis/graph_outline.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <span>
#include <unordered_map>

#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

using Kind = OutlineNode::Kind;

/// Up to this many boxes can be taken in at once, and need no grouping.
constexpr std::size_t few_boxes = 16;
constexpr std::size_t most_boxes = 60;
constexpr std::size_t boxes_a_part = 25;
constexpr std::size_t longest_period = 200;
constexpr std::size_t fewest_repeats = 3;
constexpr int fewest_folded_tasks = 8;

/// A node while the nesting is worked out.
struct Draft {
    Kind kind = Kind::op;
    NodeId tree_node = no_id;
    OpId first_op = 0;
    OpId end_op = 0;
    int tasks = 0;
    /// Equal for nodes that run the same operators in the same nesting.
    std::uint64_t pattern = 0;
    InternedString title;
    InternedString detail;
    std::vector<Draft> children;
};

Draft group_of(Kind kind, std::span<Draft> members, InternedString title, InternedString detail = {}) {
    Draft group{kind, no_id, members.front().first_op, members.back().end_op, 0, 1, title, detail};
    for (const Draft& member : members) {
        group.tasks += member.tasks;
        group.pattern = mix(group.pattern, member.pattern);
    }
    group.children.assign(std::make_move_iterator(members.begin()), std::make_move_iterator(members.end()));
    return group;
}

class GraphOutlineBuilder {
public:
    GraphOutlineBuilder(const Symbols& symbols, const Run& run, const Outline& tree)
        : symbols_(symbols), run_(run), tree_(tree) {}

    Draft draft(NodeId id) {
        const OutlineNode& node = tree_[id];
        Draft made{node.kind, id, node.first_op, node.end_op, node.tasks};
        if (node.kind == Kind::op) {
            made.pattern = mix(0, run_.ops[node.first_op].operator_id);
            for (const NodeId kernel : node.children) {
                made.children.push_back({Kind::kernel, kernel, node.first_op, node.end_op});
            }
            return made;
        }
        add_children(id, made.children);
        made.pattern = std::hash<std::string>()(node.detail);
        for (const Draft& child : made.children) {
            made.pattern = mix(made.pattern, child.pattern);
        }
        made.children = tidied(std::move(made.children));
        return made;
    }

private:
    void add_children(NodeId id, std::vector<Draft>& children) {
        for (const NodeId child : tree_[id].children) {
            if (tree_[child].kind == Kind::part) {
                add_children(child, children);
            } else if (tree_[child].tasks > 0) {
                children.push_back(draft(child));
            }
        }
    }

    const std::string& title_of(const Draft& node) const {
        return node.tree_node == no_id ? node.title.get() : tree_[node.tree_node].title.get();
    }

    /// Outermost first, without the libraries'.
    const std::vector<FrameId>& frames_of(const Draft& op) {
        const StackId stack = source_stack(run_, run_.ops[op.first_op]);
        const auto [entry, is_new] = frames_.try_emplace(stack);
        for (StackId node = stack; is_new && node != no_id; node = symbols_.stacks[node].parent) {
            if (const FrameId frame = symbols_.stacks[node].frame; !symbols_.frames[frame].library) {
                entry->second.insert(entry->second.begin(), frame);
            }
        }
        return entry->second;
    }

    std::string lines_of(std::span<const Draft> nodes) {
        const std::vector<FrameId>& frames = frames_of(nodes.front());
        return nodes.front().kind != Kind::op || frames.empty()
                   ? ""
                   : symbols_.frames[frames.back()].short_location();
    }

    std::vector<Draft> tidied(std::vector<Draft> nodes) { return cut(folded(by_function(std::move(nodes)))); }

    /// Ops that were called through the same line, below the frames that all of them share, become a group.
    std::vector<Draft> by_function(std::vector<Draft> nodes) {
        if (std::ranges::count(nodes, Kind::op, &Draft::kind) <= std::ssize(nodes) / 2 ||
            nodes.size() <= few_boxes) {
            return nodes;
        }
        const std::vector<FrameId>* sample = nullptr;
        std::size_t shared = std::numeric_limits<std::size_t>::max();
        for (const Draft& node : nodes) {
            if (node.kind == Kind::op && !frames_of(node).empty()) {
                sample = sample == nullptr ? &frames_of(node) : sample;
                shared = std::min<std::size_t>(
                    shared, std::ranges::mismatch(*sample, frames_of(node)).in1 - sample->begin());
            }
        }
        // One line may call several functions.
        const auto call_of = [&](const Draft& node) {
            return sample != nullptr && node.kind == Kind::op && frames_of(node).size() > shared + 1
                       ? std::pair(frames_of(node)[shared],
                                   std::string_view(symbols_.frames[frames_of(node)[shared + 1]].function))
                       : std::pair(no_id, std::string_view());
        };
        std::vector<Draft> grouped;
        for (auto first = nodes.begin(); first != nodes.end();) {
            const auto called = call_of(*first);
            const auto end =
                called.first == no_id ? first + 1 : std::find_if(first, nodes.end(), [&](const Draft& node) {
                    return call_of(node) != called;
                });
            if (end - first == 1) {
                grouped.push_back(std::move(*first));
            } else {
                Draft& call = grouped.emplace_back(group_of(Kind::part, {first, end},
                                                            fmt::format("{}()", called.second),
                                                            symbols_.frames[called.first].short_location()));
                call.children = tidied(std::move(call.children));
            }
            first = end;
        }
        return grouped;
    }

    /// The period that repeats furthest from the start, and how often it occurs.
    static std::pair<std::size_t, std::size_t> repetition_at(std::span<const Draft> nodes) {
        std::pair<std::size_t, std::size_t> best{1, 1};
        for (std::size_t period = 1; period <= std::min(longest_period, nodes.size() / fewest_repeats);
             ++period) {
            // A multiple of the best period cannot reach further than it does.
            std::size_t end = period;
            while ((best.second == 1 || period % best.first != 0 || period > best.first * best.second) &&
                   end < nodes.size() && nodes[end].pattern == nodes[end - period].pattern) {
                ++end;
            }
            if (end / period >= fewest_repeats && end / period * period > best.first * best.second) {
                best = {period, end / period};
            }
        }
        return best;
    }

    std::vector<Draft> folded(std::vector<Draft> nodes) {
        std::vector<Draft> result;
        for (std::span<Draft> rest(nodes); !rest.empty();) {
            const auto [period, repeats] = repetition_at(rest);
            const std::span<Draft> all = rest.first(period * repeats);
            int tasks = 0;
            std::ranges::for_each(all, [&](const Draft& node) { tasks += node.tasks; });
            const bool layers =
                std::ranges::any_of(all, [](const Draft& node) { return node.kind != Kind::op; });
            if (repeats == 1 || tasks < fewest_folded_tasks || (!layers && nodes.size() <= few_boxes)) {
                result.push_back(std::move(rest.front()));
                rest = rest.subspan(1);
                continue;
            }
            result.push_back(fold(all, period));
            rest = rest.subspan(all.size());
        }
        return result;
    }

    /// Opening a tall pile shows its first member, over a pile of the rest.
    Draft pile_of(std::span<Draft> members, bool shows_first) {
        const std::string type =
            members.front().tree_node == no_id ? "" : tree_[members.front().tree_node].detail.get() + " ";
        const std::string& first = title_of(members.front());
        const std::string& last = title_of(members.back());
        Draft pile = group_of(Kind::repeat, members, first == last ? first : first + " … " + last,
                              fmt::format("{}×{}", trimmed(type).empty() ? "" : type, members.size()));
        if (shows_first && pile.children.size() > 2 * fewest_repeats) {
            Draft rest = pile_of(std::span(pile.children).subspan(1), false);
            pile.children.resize(1);
            pile.children.push_back(std::move(rest));
        }
        pile.children = cut(std::move(pile.children));
        return pile;
    }

    Draft fold(std::span<Draft> all, std::size_t period) {
        if (period == 1) {
            return pile_of(all, true);
        }
        const std::string title =
            fmt::format("{}, {}{}", title_of(all[0]), title_of(all[1]), period > 2 ? ", …" : "");
        const std::string lines = lines_of(all);
        // A round is named after its largest module, if it calls any.
        const auto largest = std::ranges::max_element(all.first(period), {}, [](const Draft& node) {
            return node.kind == Kind::module ? node.tasks : 0;
        });
        const bool has_module = largest->kind == Kind::module;
        const std::size_t named = largest - all.first(period).begin();
        const std::string type = has_module ? tree_[largest->tree_node].detail.get() : "";
        std::vector<Draft> rounds;
        for (std::size_t first = 0; first < all.size(); first += period) {
            const std::string detail = has_module ? fmt::format("{} + {}", type, period - 1)
                                       : all[first].kind == Kind::op ? lines
                                                                     : title_of(all[first]);
            const std::string name =
                has_module ? title_of(all[first + named]) : fmt::format("round {}", rounds.size() + 1);
            Draft& round =
                rounds.emplace_back(group_of(Kind::part, all.subspan(first, period), name, detail));
            round.children = cut(folded(std::move(round.children)));
        }
        Draft pile = pile_of(rounds, true);
        has_module ? pile.detail = type + " " + pile.detail.get() : pile.title = title;
        return pile;
    }

    std::vector<Draft> cut(std::vector<Draft> nodes) {
        if (nodes.size() <= most_boxes) {
            return nodes;
        }
        const std::size_t count = (nodes.size() + boxes_a_part - 1) / boxes_a_part;
        std::vector<Draft> parts;
        for (std::size_t part = 0; part < count; ++part) {
            const std::span<Draft> members(nodes.begin() + nodes.size() * part / count,
                                           nodes.begin() + nodes.size() * (part + 1) / count);
            parts.push_back(
                group_of(Kind::part, members,
                         fmt::format("ops {}–{}", members.front().first_op, members.back().end_op - 1),
                         lines_of(members)));
        }
        return cut(std::move(parts));
    }

    const Symbols& symbols_;
    const Run& run_;
    const Outline& tree_;
    std::unordered_map<StackId, std::vector<FrameId>> frames_;
};

void add_nodes(const Draft& draft, NodeId parent, const Outline& tree, GraphOutline& graph) {
    Outline& outline = graph.outline;
    const auto id = static_cast<NodeId>(outline.nodes.size());
    const OutlineNode* same = draft.tree_node == no_id ? nullptr : &tree[draft.tree_node];
    outline.nodes.push_back({.kind = draft.kind,
                             .parent = parent,
                             .first_op = draft.first_op,
                             .end_op = draft.end_op,
                             .call = same != nullptr ? same->call : no_id,
                             .kernel = same != nullptr ? same->kernel : no_id,
                             .tasks = draft.tasks,
                             .title = same != nullptr ? same->title : draft.title,
                             .detail = same != nullptr ? same->detail : draft.detail,
                             .duration_ns = same != nullptr ? same->duration_ns : 0});
    graph.tree_node.push_back(draft.tree_node);
    if (same != nullptr) {
        graph.graph_node[draft.tree_node] = id;
    }
    if (parent != no_id) {
        outline.nodes[id].depth = outline[parent].depth + 1;
        outline.nodes[id].row = static_cast<int>(outline[parent].children.size());
        outline.nodes[parent].children.push_back(id);
    }
    if (draft.kind == Kind::op) {
        outline.node_of_op[draft.first_op] = id;
    }
    for (const Draft& child : draft.children) {
        add_nodes(child, id, tree, graph);
    }
}

}  // namespace

GraphOutline build_graph_outline(const Symbols& symbols, const Run& run, const Outline& tree) {
    GraphOutline graph{
        {.node_of_op = std::vector(run.ops.size(), no_id)}, {}, std::vector(tree.nodes.size(), no_id)};
    const Draft root = GraphOutlineBuilder(symbols, run, tree).draft(Outline::root);
    graph.outline.nodes.reserve(2 * tree.nodes.size());
    add_nodes(root, no_id, tree, graph);
    // A view or an allocation prepares the task that follows it.
    std::vector<NodeId> nearest = graph.outline.node_of_op;
    for (std::size_t op = nearest.size(); op-- > 1;) {
        nearest[op - 1] = nearest[op - 1] == no_id ? nearest[op] : nearest[op - 1];
    }
    for (std::size_t op = 1; op < nearest.size(); ++op) {
        nearest[op] = nearest[op] == no_id ? nearest[op - 1] : nearest[op];
    }
    for (NodeId id = 1; id < std::ssize(tree.nodes); ++id) {
        graph.graph_node[id] =
            graph.graph_node[id] == no_id ? nearest[tree[id].first_op] : graph.graph_node[id];
    }
    return graph;
}

}  // namespace graphstep
