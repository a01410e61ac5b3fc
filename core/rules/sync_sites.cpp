#include "core/rules/sync_sites.h"

#include <algorithm>
#include <map>

#include "core/rules/pinned_copies.h"

namespace graphstep {
namespace {

using SiteKind = SyncSite::Kind;

struct SyncOccurrence {
    SiteKind kind;
    SyncSite::Occurrence occurrence;
    const SyncCause* sync_cause = nullptr;
    std::string call;
    bool is_pinned_copy = false;
    bool overruled = false;
};

/// Whether a real capture took in the op, or its like in the captured run.
bool passed_real_capture(const RuleContext& context, const Run& run, OpId id) {
    const Run& captured = context.run(context.captured);
    return std::ranges::binary_search(context.capture.gpu.captured_ops, id) &&
           captured.ops[id].operator_id == run.ops[id].operator_id &&
           captured.ops[id].stack == run.ops[id].stack;
}

/// A 0-dim host tensor is normally a constant to the kernel that takes it, but not one drawn at random.
std::vector<bool> host_random_storages(const Run& run) {
    std::vector<bool> random(run.storages.size());
    for (const Op& op : run.ops) {
        if (op.generator != no_id ||
            std::ranges::any_of(op.reads, [&](StorageId storage) { return random[storage]; })) {
            // An op on the device may return its seed on the host.
            const bool on_host = std::ranges::all_of(
                op.writes, [&](StorageId storage) { return run.storages[storage].on_host; });
            for (const StorageId storage : op.writes) {
                random[storage] = on_host;
            }
        }
    }
    return random;
}

const TensorRef* random_host_operand(const Run& run, const Op& op, const std::vector<bool>& random) {
    const TensorRef* found = nullptr;
    bool uses_device = false;
    for_each_tensor(op.arguments, [&](const TensorRef& tensor) {
        uses_device |= !tensor.on_host;
        found = tensor.on_host && random[run.tensors[tensor.id].storage] ? &tensor : found;
    });
    return uses_device && op.kind == OpKind::work ? found : nullptr;
}

std::vector<SyncOccurrence> syncs_in(const RuleContext& context, int index) {
    const Run& run = context.run(index);
    const std::vector<bool> random = host_random_storages(run);
    const PinnedCopyFaults pinned = find_pinned_copy_faults(context.symbols, run);
    const int release = torch_release(context.capture.environment.torch);
    std::vector<SyncOccurrence> syncs;
    for (const HostEvent& event : run.events) {
        if (event.kind == HostEventKind::read || event.kind == HostEventKind::upload) {
            syncs.push_back({event.kind == HostEventKind::read ? SiteKind::read : SiteKind::upload,
                             {context.location(index, event), event.position, false, event.tensor},
                             nullptr,
                             event.detail});
        }
    }
    for (OpId id = 0; id < std::ssize(run.ops); ++id) {
        const OpCall call{context.symbols.operators[run.ops[id].operator_id], run, run.ops[id]};
        const std::string name(call.called.short_name());
        if (const SyncCause* sync_cause = sync_cause_of(call, release)) {
            TensorId tensor = no_id;
            for_each_tensor(call[sync_cause->parameter],
                            [&](const TensorRef& operand) { tensor = operand.id; });
            syncs.push_back(
                {sync_cause->kind == SyncCause::Kind::host_read ? SiteKind::read : SiteKind::dynamic_shape,
                 {context.location(index, id), id, true, tensor},
                 sync_cause,
                 name,
                 false,
                 passed_real_capture(context, run, id)});
            continue;
        }
        if (pinned.stale_uploads[id] || pinned.awaited_downloads[id]) {
            const TensorRef* source = call.tensor(call.tensor("src") != nullptr ? "src" : "self");
            syncs.push_back({pinned.stale_uploads[id] ? SiteKind::upload : SiteKind::read,
                             {context.location(index, id), id, true, source->id},
                             nullptr,
                             name,
                             true});
            continue;
        }
        // A capture that allows a random host operand still freezes it.
        const TensorRef* drawn = random_host_operand(run, call.op, random);
        const TensorRef* misplaced = misplaced_host_tensor(call);
        if (const TensorRef* host = misplaced != nullptr ? misplaced : drawn) {
            syncs.push_back({SiteKind::upload,
                             {context.location(index, id), id, true, host->id},
                             nullptr,
                             name,
                             false,
                             drawn == nullptr && passed_real_capture(context, run, id)});
        }
    }
    std::ranges::stable_sort(syncs, {},
                             [](const SyncOccurrence& found) { return found.occurrence.position; });
    return syncs;
}

SourceReader::LinesByFile lines_with_ops(const RuleContext& context) {
    std::vector<bool> used(context.symbols.stacks.size());
    SourceReader::LinesByFile lines;
    for (const Run& run : context.capture.runs) {
        for (const Op& op : run.ops) {
            const bool on_device = std::ranges::any_of(
                op.writes, [&](StorageId storage) { return !run.storages[storage].on_host; });
            for (StackId node = op.stack; on_device && node != no_id && !used[node];
                 node = context.symbols.stacks[node].parent) {
                used[node] = true;
                const Frame& frame = context.symbols.frames[context.symbols.stacks[node].frame];
                lines[frame.file].insert(frame.line);
            }
        }
    }
    return lines;
}

}  // namespace

const Influence& SyncSite::influence(const RuleContext& context) {
    if (!influence_) {
        std::vector<Frame> stack = context.stack_at(first.location);
        std::erase_if(stack, [](const Frame& frame) { return frame.library; });
        const Frame place = context.place(first.location);
        // A shape travels with its tensor, but a number is used up by the op that takes it.
        if (context.source != nullptr && !stack.empty()) {
            influence_ = context.source->influence_of(
                stack, kind == SiteKind::read ? lines_with_ops(context) : SourceReader::LinesByFile());
        } else {
            influence_.emplace().uses.emplace_back(place.file, place.line, place.line);
        }
    }
    return *influence_;
}

std::vector<SyncSite> find_sync_sites(RuleContext& context) {
    std::vector<SyncSite> sites;
    std::map<std::pair<const Frame*, SiteKind>, std::size_t> known;
    const auto collect = [&](int run, bool judged) {
        for (SyncOccurrence& found : syncs_in(context, run)) {
            const std::pair key(user_frame(context.symbols, found.occurrence.location.stack), found.kind);
            if (judged && known.emplace(key, sites.size()).second) {
                sites.emplace_back();
            }
            // An occurrence that stands takes over from those that were overruled.
            if (judged && sites[known.at(key)].overruled &&
                (!found.overruled || sites[known.at(key)].occurrences.empty())) {
                SyncSite& site = sites[known.at(key)];
                site.overruled = found.overruled;
                site.is_pinned_copy = found.is_pinned_copy;
                site.kind = found.kind;
                site.first = found.occurrence;
                site.sync_cause = found.sync_cause;
                site.call = std::move(found.call);
            }
            if (judged && !found.overruled) {
                context.blame_modules(found.occurrence.location);
            }
            if (const auto site = known.find(key); site != known.end()) {
                sites[site->second].occurrences.push_back(found.occurrence);
            }
        }
    };
    for (const int run : context.compared_runs) {
        collect(run, true);
    }
    for (const RunDiff& diff : context.warm_up_diffs) {
        collect(diff.right.index, false);
    }
    return sites;
}

}  // namespace graphstep
