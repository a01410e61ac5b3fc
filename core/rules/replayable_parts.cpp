#include "core/rules/replayable_parts.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/base/hash.h"

namespace graphstep {
namespace {

constexpr std::size_t most_parts = 8;

/// Equal for two calls that one graph could serve.
std::uint64_t signature(const Run& run, const ModuleCall& call) {
    std::uint64_t hash = 0;
    for (OpId op = call.first_op; op < call.end_op; ++op) {
        hash = mix(hash, run.ops[op].operator_id);
        for_each_tensor(run.ops[op].arguments, [&](const TensorRef& tensor) {
            for (const std::int64_t size : run.tensors[tensor.id].sizes) {
                hash = mix(hash, size);
            }
        });
    }
    return hash;
}

/// Marks the modules that take a tensor whose shape may depend on values, though it did not change in these
/// runs.
void exclude_dynamic_operands(const RuleContext& context, const std::vector<SyncSite>& sites,
                              std::set<ModuleId>& excluded) {
    const Run& run = context.run(context.captured);
    std::vector<bool> sized_by_values(run.ops.size());
    for (const SyncSite& site : sites) {
        for (const SyncSite::Occurrence& occurrence : site.occurrences) {
            if (site.kind == SyncSite::Kind::dynamic_shape && occurrence.location.run == context.captured) {
                sized_by_values[occurrence.position] = true;
            }
        }
    }
    std::vector<bool> dynamic(run.storages.size());
    for (OpId id = 0; id < std::ssize(run.ops); ++id) {
        const Op& op = run.ops[id];
        if (!sized_by_values[id] &&
            std::ranges::none_of(op.reads, [&](StorageId storage) { return dynamic[storage]; })) {
            continue;
        }
        for (CallId call = op.call; call != no_id; call = run.calls[call].parent) {
            excluded.insert(run.calls[call].module);
        }
        for (const StorageId storage : op.writes) {
            dynamic[storage] = dynamic[storage] || (run.storages[storage].first_op == id &&
                                                    run.storages[storage].origin == StorageOrigin::created);
        }
    }
}

}  // namespace

std::vector<ReplayablePart> find_replayable_parts(const RuleContext& context,
                                                  const std::vector<SyncSite>& sites) {
    std::set<ModuleId> excluded = context.blamed_modules;
    exclude_dynamic_operands(context, sites, excluded);
    std::map<ModuleId, std::uint64_t> signatures;
    for (const int index : context.compared_runs) {
        for (const ModuleCall& call : context.run(index).calls) {
            const std::uint64_t hash = signature(context.run(index), call);
            if (signatures.try_emplace(call.module, hash).first->second != hash) {
                excluded.insert(call.module);
            }
        }
    }

    const Run& run = context.run(context.captured);
    std::map<ModuleId, ReplayablePart> parts;
    std::vector<bool> inside_part;
    for (const ModuleCall& call : run.calls) {
        const bool nested = call.parent != no_id && inside_part[call.parent];
        inside_part.push_back(nested || !excluded.contains(call.module));
        if (nested || !inside_part.back() || call.end_op == call.first_op ||
            run.ops[call.first_op].backward) {
            continue;
        }
        const Module& module = context.symbols.modules[call.module];
        ReplayablePart& part =
            parts.try_emplace(call.module, module.path.empty() ? "model" : module.path, module.type)
                .first->second;
        part.ops += call.end_op - call.first_op;
        part.share +=
            static_cast<double>(run.times[call.end_op - 1].end_ns() - run.times[call.first_op].start_ns) /
            static_cast<double>(std::max<std::int64_t>(run.duration_ns, 1));
    }
    std::vector<ReplayablePart> largest(std::views::values(parts).begin(), std::views::values(parts).end());
    std::ranges::stable_sort(largest, std::greater(), &ReplayablePart::share);
    // `prepare` replays them all.
    if (context.capture.options.made_by != RecordingSource::prepare) {
        largest.resize(std::min(largest.size(), most_parts));
    }
    return largest;
}

}  // namespace graphstep
