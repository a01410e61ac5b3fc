#include "core/rules/python_values.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/trace/describe.h"

namespace graphstep {
namespace {

bool has_cause_already(const RuleContext& context) {
    return std::ranges::any_of(context.findings, [](const Finding& finding) {
        return is_error(finding) && (finding.rule == "frozen-value" || finding.rule == "host-control" ||
                                     finding.rule == "host-tensor" || finding.rule == "stale-state");
    });
}

/// As in `if step % 10 == 0: print(x.mean())`, where removing the error removes the branch.
bool governs_an_error(const RuleContext& context, const EventLocation& branch) {
    const std::vector<ControlStatement> controls =
        context.source == nullptr ? std::vector<ControlStatement>()
                                  : context.source->influence_of({context.place(branch)}, {}).controls;
    return !controls.empty() && std::ranges::any_of(context.findings, [&](const Finding& finding) {
        return is_error(finding) && controls.front().governs.contain_any(finding.stack);
    });
}

void report_python_value(RuleContext& context, int run, const HostEvent& source, const HostEvent& use) {
    const bool decides = use.kind == HostEventKind::value_in_branch;
    const char* rule = decides ? "host-control" : "frozen-value";
    const EventLocation used = context.location(run, use);
    if (decides && governs_an_error(context, used)) {
        return;
    }
    if (source.kind == HostEventKind::random_value) {
        context.report(used, rule, Severity::error, Evidence::observed,
                       fmt::format("A number from {} {}. A replay draws none on the host, so it always does "
                                   "what the capture did.",
                                   source.detail, decides ? "decides this branch" : "is passed to this op"),
                       "Draw the number on the device and choose with torch.where, or draw it outside the "
                       "captured code and capture each variant.");
        return;
    }
    Finding& finding = context.report(
        context.location(run, source), rule, Severity::error, Evidence::observed,
        fmt::format(
            "Each call changes {} on the host, and it {}. A replay never changes it, so it keeps doing "
            "what the capture did.",
            source.detail, decides ? "decides a branch" : "is passed to an op"),
        "Keep it in a buffer on the device, update that in place and choose with torch.where. Or make the "
        "choice outside the captured code, and capture each variant.");
    context.fold(finding, used, decides ? "it decides this branch" : "it is passed to this op");
    context.blame_modules(used);
}

/// One call is enough to show this of a tensor that is known to be on the host.
void report_host_state(RuleContext& context) {
    const Run& run = context.run(context.captured);
    // By storage, the op that changed the host state which its values come from.
    std::vector<OpId> writer(run.storages.size(), no_id);
    for (OpId id = 0; id < std::ssize(run.ops); ++id) {
        for (const StorageId storage : run.ops[id].writes) {
            const bool is_updated = std::ranges::binary_search(run.ops[id].reads, storage);
            if (const Storage& written = run.storages[storage];
                written.on_host && written.origin == StorageOrigin::state && is_updated) {
                writer[storage] = id;
            }
        }
    }
    for (OpId id = 0; id < std::ssize(run.ops); ++id) {
        const Op& op = run.ops[id];
        const auto source =
            std::ranges::find_if(op.reads, [&](StorageId read) { return writer[read] != no_id; });
        for (const StorageId storage : source == op.reads.end() ? IdList() : op.writes) {
            if (run.storages[storage].on_host) {
                writer[storage] = writer[*source];
            } else if (run.storages[*source].bytes <= 16 && op_name(context.symbols, op) != "copy_") {
                const std::string& name = run.storages[run.ops[writer[*source]].writes.front()].name;
                Finding& finding = context.report(
                    context.location(context.captured, writer[*source]), "frozen-value", Severity::error,
                    Evidence::predicted,
                    fmt::format("{} is on the host, where a replay never updates it. {} takes its value as a "
                                "constant.",
                                name.empty() ? "This tensor" : name, op_name(context.symbols, op)),
                    "Keep it on the device. In a module, register_buffer makes it move with the weights.");
                context.fold(finding, context.location(context.captured, id), "its value is baked in here");
                return;
            }
        }
    }
}

}  // namespace

void report_python_values(RuleContext& context) {
    if (!has_cause_already(context)) {
        report_host_state(context);
    }
    if (has_cause_already(context)) {
        return;
    }
    std::set<Frame> reported;
    for (const int run : context.compared_runs) {
        const std::vector<HostEvent>& events = context.run(run).events;
        for (std::size_t index = 1; index < events.size(); ++index) {
            const HostEvent& use = events[index];
            if ((use.kind == HostEventKind::value_in_branch || use.kind == HostEventKind::value_in_op) &&
                reported.insert(context.place(context.location(run, events[index - 1]))).second) {
                report_python_value(context, run, events[index - 1], use);
            }
        }
    }
}

void report_prepared_call(RuleContext& context) {
    const Run& run = context.run(context.captured);
    for (const HostEvent& event : run.events) {
        if (event.kind == HostEventKind::reseeded_generator) {
            context.report(
                context.location(context.captured, event.position), "reseeded-generator", Severity::error,
                Evidence::observed,
                fmt::format("{} draws from a generator that the call has seeded or rewound. A replay "
                            "would not do that, and would draw other numbers.",
                            op_name(context.symbols, run.ops[event.position])),
                "Seed outside the model. If a checkpoint rewinds it, keep dropout out of the "
                "checkpointed code.");
        } else if (event.kind == HostEventKind::changed_result) {
            context.report({}, "frozen-value", Severity::error, Evidence::observed, event.detail,
                           "Return it as a tensor, or compute it outside the model.");
        }
    }
}

}  // namespace graphstep
