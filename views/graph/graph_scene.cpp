#include "views/graph/graph_scene.h"

#include <array>

#include "views/streams/schedule_color.h"
#include "views/theme/theme.h"

namespace graphstep {
namespace {

QBrush error_fill(const GraphScene& scene, const OutlineNode& node) {
    double largest = 0;
    bool all_compared = !scene.style.errors.empty();
    const auto [first, end] = scene.tasks->tasks_of(node);
    for (TaskId task = first; task < end && !scene.style.errors.empty(); ++task) {
        const double error = scene.style.errors[scene.tasks->analysis.graph.tasks[task].op];
        largest = std::isnan(error) ? 1 : std::max(largest, error);
        all_compared = all_compared && error != not_measured;
    }
    if (largest > 0) {
        constexpr double decades = 8;
        return tint(colors().error, 0.08 + (colors().is_dark ? 0.35 : 0.55) *
                                               std::clamp(1 + std::log10(largest) / decades, 0.0, 1.0));
    }
    return all_compared ? tint(colors().good, 0.18) : colors().rule;
}

}  // namespace

GraphScene::GraphScene(DocumentPtr shown, TaskViewPtr view, GraphLayout placed, GraphStyle chosen,
                       NodeId marked, ComparisonPtr compared)
    : document(std::move(shown)),
      tasks(std::move(view)),
      layout(std::move(placed)),
      style(std::move(chosen)),
      selected(marked),
      comparison(std::move(compared)) {
    std::vector<bool> lit;
    if (style.highlight == Highlight::critical_path) {
        lit.resize(tasks->successors.size());
        std::ranges::for_each(tasks->analysis.critical.tasks, [&](TaskId task) { lit[task] = true; });
    } else if (style.highlight != Highlight::nothing && selected != no_id) {
        const auto [first, end] = tasks->tasks_of(outline()[selected]);
        lit = reachable_from(
            style.highlight == Highlight::ancestors ? tasks->analysis.reduced : tasks->successors, first,
            end);
    }
    lit_before_.resize(lit.empty() ? 0 : lit.size() + 1);
    for (std::size_t task = 0; task < lit.size(); ++task) {
        lit_before_[task + 1] = lit_before_[task] + (lit[task] ? 1 : 0);
    }
}

bool GraphScene::is_dimmed(NodeId node) const {
    if (node == GroupEdge::border || lit_before_.empty()) {
        return false;
    }
    const auto [first, end] = tasks->tasks_of(outline()[node]);
    return lit_before_[first] == lit_before_[end];
}

std::map<int, double> GraphScene::stream_shares(NodeId node) const {
    std::map<int, double> shares;
    const auto [first, end] = tasks->tasks_of(outline()[node]);
    const auto work = static_cast<double>(tasks->work_of(outline()[node]));
    for (TaskId task = first; task < end; ++task) {
        shares[tasks->analysis.schedule.stream_of[task]] +=
            static_cast<double>(tasks->analysis.durations_ns[task]) / work;
    }
    return shares;
}

QBrush GraphScene::fill_of(NodeId id) const {
    const OutlineNode& node = outline()[id];
    if (node.kernel != no_id) {
        return colors().paper;
    }
    switch (style.coloring) {
        case Coloring::stream: {
            const auto [first, end] = tasks->tasks_of(node);
            const auto streams = std::span(tasks->analysis.schedule.stream_of).subspan(first, end - first);
            return std::ranges::adjacent_find(streams, std::not_equal_to()) == streams.end()
                       ? tint(schedule_color(tasks->analysis.schedule, streams.front()), 0.24)
                       : colors().paper;
        }
        case Coloring::time:
            return tint(colors().backward, (colors().is_dark ? 0.5 : 0.85) *
                                               std::sqrt(static_cast<double>(tasks->work_of(node)) /
                                                         static_cast<double>(layout.heaviest_box_ns())));
        case Coloring::finding: {
            const Finding* problem = document->problem_in(node);
            return problem == nullptr ? colors().paper : tint(severity_color(problem->severity), 0.3);
        }
        case Coloring::error:
            return error_fill(*this, node);
        case Coloring::pass:
            break;
    }
    return tint(document->run().ops[node.first_op].backward ? colors().backward : colors().forward,
                node.kind == OutlineNode::Kind::op ? 0.24 : 0.1);
}

QColor GraphScene::open_fill_of(NodeId node) const {
    return tint(colors().module, outline()[node].depth % 2 == 1 ? 0.45 : 0.1);
}

QString GraphScene::legend() const {
    if (document->dump) {
        return "A dump has no streams: colours are those that graphstep would assign, and dashed purple "
               "edges its waits.";
    }
    return QString(std::array{"A colour for each stream; a plain box has several.",
                              "More orange takes longer.", "Red has an error, amber a warning.",
                              "Green is equal, red differs, grey was not compared.",
                              "Blue is forward, orange backward."}
                       .at(static_cast<int>(style.coloring))) +
           (style.coloring != Coloring::stream || tasks->analysis.schedule.collective_stream < 0
                ? ""
                : " Plum is that of the collectives.") +
           " Grey edges are data, purple ones waits. " +
           (tasks->analysis.from_replay ? "Times are the replay's." : "Times are the recorded call's.");
}

}  // namespace graphstep
