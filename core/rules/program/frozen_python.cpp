// `frozen-value` and `host-control` in a program: a Python value that steered the capture is another at a
// replay, or would be if the captured code ran again.

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/rules/program/event_rule.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

class FrozenPythonRule : public EventRule {
public:
    void forget_reported_lines() override { reported_.clear(); }
    void see(const Event& event, EventContext& context) override {
        if (const auto* read = event.as<ValueRead>()) {
            values_[read->variable].insert_or_assign(read->graph, Value{*read, event.stack, read->value});
            latest_captured_[read->variable] = read->value;
            if (read->kind == ValueRead::Kind::random) {
                suspects_[read->graph].insert(read->variable);
            }
        } else if (const auto* change = event.as<ValueChanged>()) {
            if (const auto value = values_[change->variable].find(change->graph);
                value != values_[change->variable].end()) {
                value->second.now = change->value;
                value->second.is_context |= change->is_restored;
                value->second.was_replayed_with |=
                    context.graphs[change->graph].replays > 0 && !value->second.has_changed;
                value->second.has_changed = true;
                suspects_[change->graph].insert(change->variable);
            }
        } else if (const auto* replay = event.as<Replay>()) {
            std::erase_if(suspects_[replay->graph],
                          [&](std::int64_t variable) { return settle(variable, replay->graph, context); });
        } else if (const auto* destroyed = event.as<GraphDestroy>()) {
            suspects_.erase(destroyed->graph);
            for (auto& [variable, graphs] : values_) {
                graphs.erase(destroyed->graph);
            }
        }
    }

private:
    struct Value {
        ValueRead read;
        StackId used_at;
        std::string now;
        bool has_changed = false;
        /// A replay has been made while it was as captured.
        bool was_replayed_with = false;
        /// The program sets it for the length of a call, so it means nothing to a replay.
        bool is_context = false;
    };

    /// Returns false if it must be looked at again before the next replay.
    bool settle(std::int64_t variable, GraphId id, EventContext& context) {
        const std::map<GraphId, Value>& by_graph = values_[variable];
        const auto found = by_graph.find(id);
        if (found == by_graph.end()) {
            return true;
        }
        const Value& value = found->second;
        const ValueRead::Kind kind = value.read.kind;
        const GraphState& graph = context.graphs[id];
        if (kind != ValueRead::Kind::random && (value.now == value.read.value || value.is_context)) {
            return true;
        }
        // The first replay stands for the call that was captured.
        if ((kind == ValueRead::Kind::random || kind == ValueRead::Kind::advanced) && graph.replays < 2) {
            return false;
        }
        // With one graph for each setting, the program chooses the setting by choosing the graph.
        const auto has_other_setting = [&](const auto& other) {
            return other.second.read.value != value.read.value &&
                   (kind != ValueRead::Kind::advanced ||
                    context.graphs[other.first].replay_number > graph.previous_replay_number);
        };
        if (kind != ValueRead::Kind::random && std::ranges::any_of(by_graph, has_other_setting)) {
            return kind != ValueRead::Kind::advanced;
        }
        const bool is_cleared = (value.now == "None" || value.now == "not set") && !value.was_replayed_with;
        if (kind == ValueRead::Kind::random || kind == ValueRead::Kind::advanced ||
            (!is_cleared && value.now != latest_captured_[variable])) {
            report(value, context);
        }
        return true;
    }

    static std::pair<std::string, std::string> message_and_fix(const Value& value,
                                                               const std::string& replay) {
        const ValueRead& read = value.read;
        const char* const use = read.decides_branch ? "decided this branch" : "was passed to this op";
        switch (read.kind) {
            case ValueRead::Kind::random:
                return {fmt::format("A number from {} {} in the capture. A replay draws none on the host, so "
                                    "each uses that same number.",
                                    read.name, use),
                        "Draw it on the device, with torch.rand(..., device=\"cuda\"), and choose with "
                        "torch.where."};
            case ValueRead::Kind::advanced:
                return {fmt::format("{} was {} when it {}, and the captured code then changed it. A replay "
                                    "runs no Python, so the one at "
                                    "{} uses {} again.",
                                    read.name, read.value, use, replay, read.value),
                        "Keep it in a tensor on the device, update that in place, and index with it, as "
                        "index_copy_ does."};
            case ValueRead::Kind::mode:
                return {fmt::format("{} is {} at the replay at {}, but the graph was captured in {} mode, "
                                    "and stays in it.",
                                    read.name, value.now, replay, read.value == "True" ? "training" : "eval"),
                        "Set the mode before the capture, and capture one graph for each mode that you "
                        "replay in."};
            case ValueRead::Kind::hooks:
                return {fmt::format("A hook was added to or removed from {} after the capture. The replay at "
                                    "{} does what the hooks did "
                                    "then, and runs none.",
                                    read.name, replay),
                        "Change hooks before the capture, or capture again."};
            case ValueRead::Kind::plain:
                break;
        }
        return {fmt::format("{} is {} at the replay at {}, but was {} when it {}. The graph keeps what it "
                            "was captured with.",
                            read.name, value.now, replay, read.value, use),
                read.decides_branch
                    ? "Capture one graph for each setting and choose among them, or capture again when it "
                      "changes."
                    : "Keep it in a tensor on the device, and update that in place with fill_ or copy_."};
    }

    void report(const Value& value, EventContext& context) {
        const ValueRead& read = value.read;
        // Each layer of a model has its own mode and its own counter.
        if (!reported_
                 .emplace(read.kind,
                          read.kind == ValueRead::Kind::mode ? Frame() : context.place(value.used_at))
                 .second ||
            (read.kind == ValueRead::Kind::advanced && !graphs_with_counter_.insert(read.graph).second)) {
            return;
        }
        const StackId replay = context.graphs[read.graph].replay_stack;
        auto [message, fix] = message_and_fix(value, context.place_text(replay));
        Finding finding = finding_of(read.decides_branch ? "host-control" : "frozen-value",
                                     std::move(message), std::move(fix));
        finding.severity = read.kind == ValueRead::Kind::hooks ? Severity::warning : finding.severity;
        finding.consequences = {context.consequence(replay, "the graph is replayed here")};
        context.report(std::move(finding), value.used_at, read.graph);
    }

    /// By variable, and by each living graph that read it.
    std::unordered_map<std::int64_t, std::map<GraphId, Value>> values_;
    std::unordered_map<std::int64_t, std::string> latest_captured_;
    /// The variables to look at before a graph's next replay.
    std::map<GraphId, std::set<std::int64_t>> suspects_;
    std::set<std::pair<ValueRead::Kind, Frame>> reported_;
    std::set<GraphId> graphs_with_counter_;
};

}  // namespace

std::unique_ptr<EventRule> frozen_python_rule() {
    return std::make_unique<FrozenPythonRule>();
}

}  // namespace graphstep
