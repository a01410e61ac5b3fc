#include "core/analysis/rules/steering_values.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/trace/describe.h"

namespace graphstep {
namespace {

bool has_cause_already(const Inquiry& inquiry) {
    return std::ranges::any_of(inquiry.findings, [](const Finding& finding) {
        return is_error(finding) && (finding.rule == "frozen-value" || finding.rule == "host-control" ||
                                     finding.rule == "host-tensor" || finding.rule == "stale-state");
    });
}

/// As in `if step % 10 == 0: print(x.mean())`, where removing the error removes the branch.
bool governs_an_error(const Inquiry& inquiry, const Spot& branch) {
    const std::vector<ControlStatement> controls =
        inquiry.source == nullptr ? std::vector<ControlStatement>()
                                  : inquiry.source->influence_of({inquiry.place(branch)}, {}).controls;
    return !controls.empty() && std::ranges::any_of(inquiry.findings, [&](const Finding& finding) {
        return is_error(finding) && controls.front().governs.contain_any(finding.stack);
    });
}

void report_python_value(Inquiry& inquiry, int run, const HostEvent& source, const HostEvent& use) {
    const bool decides = use.kind == HostEventKind::value_in_branch;
    const char* rule = decides ? "host-control" : "frozen-value";
    const Spot used = inquiry.spot(run, use);
    if (decides && governs_an_error(inquiry, used)) {
        return;
    }
    if (source.kind == HostEventKind::random_value) {
        inquiry.report(used, rule, Severity::error, Evidence::observed,
                       fmt::format("A number from {} {}. A replay draws none on the host, so it always does "
                                   "what the capture did.",
                                   source.detail, decides ? "decides this branch" : "is passed to this op"),
                       "Draw the number on the device and choose with torch.where, or draw it outside the "
                       "captured code and capture each variant.");
        return;
    }
    Finding& finding = inquiry.report(
        inquiry.spot(run, source), rule, Severity::error, Evidence::observed,
        fmt::format(
            "Each call changes {} on the host, and it {}. A replay never changes it, so it keeps doing "
            "what the capture did.",
            source.detail, decides ? "decides a branch" : "is passed to an op"),
        "Keep it in a buffer on the device, update that in place and choose with torch.where. Or make the "
        "choice outside the captured code, and capture each variant.");
    inquiry.fold(finding, used, decides ? "it decides this branch" : "it is passed to this op");
    inquiry.blame_modules(used);
}

/// One call is enough to show this of a tensor that is known to be on the host.
void report_host_state(Inquiry& inquiry) {
    const Run& run = inquiry.run(inquiry.captured);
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
        for (const StorageId storage : source == op.reads.end() ? std::vector<StorageId>() : op.writes) {
            if (run.storages[storage].on_host) {
                writer[storage] = writer[*source];
            } else if (run.storages[*source].bytes <= 16 && op_name(inquiry.symbols, op) != "copy_") {
                const std::string& name = run.storages[run.ops[writer[*source]].writes.front()].name;
                Finding& finding = inquiry.report(
                    inquiry.spot(inquiry.captured, writer[*source]), "frozen-value", Severity::error,
                    Evidence::predicted,
                    fmt::format("{} is on the host, where a replay never updates it. {} takes its value as a "
                                "constant.",
                                name.empty() ? "This tensor" : name, op_name(inquiry.symbols, op)),
                    "Keep it on the device. In a module, register_buffer makes it move with the weights.");
                inquiry.fold(finding, inquiry.spot(inquiry.captured, id), "its value is baked in here");
                return;
            }
        }
    }
}

}  // namespace

void report_steering_values(Inquiry& inquiry) {
    if (!has_cause_already(inquiry)) {
        report_host_state(inquiry);
    }
    if (has_cause_already(inquiry)) {
        return;
    }
    std::set<Frame> reported;
    for (const int run : inquiry.judged_runs) {
        const std::vector<HostEvent>& events = inquiry.run(run).events;
        for (std::size_t index = 1; index < events.size(); ++index) {
            const HostEvent& use = events[index];
            if ((use.kind == HostEventKind::value_in_branch || use.kind == HostEventKind::value_in_op) &&
                reported.insert(inquiry.place(inquiry.spot(run, events[index - 1]))).second) {
                report_python_value(inquiry, run, events[index - 1], use);
            }
        }
    }
}

}  // namespace graphstep
