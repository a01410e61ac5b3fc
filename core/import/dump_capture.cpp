#include "core/import/dump_capture.h"

#include <queue>

#include <set>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/sort_unique.h"

namespace graphstep {
namespace {

constexpr int deepest_child_graph = 100;

class DumpConverter {
public:
    explicit DumpConverter(DumpCapture& made)
        : made_(made),
          nodes_(made.dump.nodes),
          run_(made.capture.runs.emplace_back()),
          followers_(nodes_.size()),
          lasts_(nodes_.size()) {
        for (int id = 0; id < std::ssize(nodes_); ++id) {
            unplaced_[nodes_[id].graph].push_back(id);
            for (const int need : nodes_[id].cuda.needs) {
                followers_[need].push_back(id);
            }
        }
    }

    void convert() {
        std::set<std::string> children;
        for (const GraphDump::Node& node : nodes_) {
            children.insert(node.children.begin(), node.children.end());
        }
        // The second round takes graphs that only name each other.
        for (const bool any : {false, true}) {
            for (const GraphDump::Node& node : nodes_) {
                if (any || !children.contains(node.graph)) {
                    add_graph(node.graph, {}, no_id, 0);
                }
            }
        }
        run_.finished = true;
        made_.capture.main_run = 0;
    }

private:
    /// Returns the ops that end it. A graph is placed once, inside the first node that names it.
    std::vector<OpId> add_graph(const std::string& graph, const std::vector<OpId>& before, CallId call,
                                int depth) {
        if (depth > deepest_child_graph) {
            throw InputError("the graphs of {} nest deeper than the limit of {}", made_.dump.title,
                             deepest_child_graph);
        }
        const std::vector<int> members = std::exchange(unplaced_[graph], {});
        std::unordered_map<int, std::size_t> waiting;
        std::priority_queue<int, std::vector<int>, std::greater<>> ready;
        for (const int id : members) {
            if (const std::size_t needs = nodes_[id].cuda.needs.size(); needs == 0) {
                ready.push(id);
            } else {
                waiting[id] = needs;
            }
        }
        std::vector<OpId> ends;
        while (!ready.empty()) {
            const int id = ready.top();
            ready.pop();
            add_node(id, before, call, depth);
            if (followers_[id].empty()) {
                ends.insert(ends.end(), lasts_[id].begin(), lasts_[id].end());
            }
            for (const int follower : followers_[id]) {
                if (--waiting[follower] == 0) {
                    waiting.erase(follower);
                    ready.push(follower);
                }
            }
        }
        if (!waiting.empty()) {
            throw InputError("{} is no dump of a CUDA graph: its edges lead in a circle, at or before {}",
                             made_.dump.title, nodes_[std::ranges::min_element(waiting)->first].id);
        }
        return ends;
    }

    void add_node(int id, const std::vector<OpId>& before, CallId call, int depth) {
        const GraphDump::Node& node = nodes_[id];
        std::vector<OpId> needs = node.cuda.needs.empty() ? before : std::vector<OpId>();
        for (const int need : node.cuda.needs) {
            needs.insert(needs.end(), lasts_[need].begin(), lasts_[need].end());
        }
        sort_unique(needs);
        for (const std::string& child : node.children) {
            if (!unplaced_[child].empty()) {
                const auto inner = static_cast<CallId>(run_.calls.size());
                std::vector<Module>& modules = made_.capture.symbols.modules;
                run_.calls.push_back(
                    {call, static_cast<ModuleId>(modules.size()), static_cast<OpId>(run_.ops.size())});
                modules.push_back({child, node.title()});
                std::ranges::copy(add_graph(child, needs, inner, depth + 1), std::back_inserter(lasts_[id]));
                run_.calls.edit(inner).end_op = static_cast<OpId>(run_.ops.size());
            }
        }
        if (lasts_[id].empty()) {
            lasts_[id] = {add_op(id, needs, call)};
        }
    }

    OpId add_op(int node, const std::vector<OpId>& needs, CallId call) {
        const auto id = static_cast<OpId>(run_.ops.size());
        std::vector<Operator>& operators = made_.capture.symbols.operators;
        const auto [named, is_new] =
            operator_ids_.try_emplace(nodes_[node].title(), static_cast<OperatorId>(operators.size()));
        if (is_new) {
            operators.push_back({named->first, {}, {"needs"}});
        }
        Argument::List inputs;
        for (const OpId need : needs) {
            inputs.push_back({TensorRef{need}});
        }
        run_.storages.push_back({.identity = id, .first_op = id});
        run_.tensors.push_back({id});
        Op& op = run_.add_op(
            Op{.operator_id = named->second, .reads = needs, .writes = {id}, .call = call, .finished = true});
        op.arguments.push_back({std::move(inputs)});
        op.results.push_back({TensorRef{id}});
        made_.node_of_op.push_back(node);
        return id;
    }

    DumpCapture& made_;
    const std::vector<GraphDump::Node>& nodes_;
    Run& run_;
    std::vector<std::vector<int>> followers_;
    /// By node, the ops that whatever follows it must wait for.
    std::vector<std::vector<OpId>> lasts_;
    std::map<std::string, std::vector<int>> unplaced_;
    std::unordered_map<std::string, OperatorId> operator_ids_;
};

}  // namespace

DumpCapture::DumpCapture(GraphDump imported) : dump(std::move(imported)) {
    DumpConverter(*this).convert();
}

}  // namespace graphstep
