#include "core/analysis/rules/hazard_sites.h"

#include <algorithm>
#include <map>

#include "core/analysis/rules/pinned_copies.h"

namespace graphstep {
namespace {

using SiteKind = HazardSite::Kind;

struct Sighting {
    SiteKind kind;
    HazardSite::Occurrence occurrence;
    const Hazard* hazard = nullptr;
    std::string call;
    bool is_pinned_copy = false;
    bool overruled = false;
};

/// Whether a real capture took in the op, or its like in the captured run.
bool passed_real_capture(const Inquiry& inquiry, const Run& run, OpId id) {
    const Run& captured = inquiry.run(inquiry.captured);
    return std::ranges::binary_search(inquiry.capture.gpu.captured_ops, id) &&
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

std::vector<Sighting> sightings_in(const Inquiry& inquiry, int index) {
    const Run& run = inquiry.run(index);
    const std::vector<bool> random = host_random_storages(run);
    const PinnedCopyFaults pinned = find_pinned_copy_faults(inquiry.symbols, run);
    const int release = torch_release(inquiry.capture.environment.torch);
    std::vector<Sighting> sightings;
    for (const HostEvent& event : run.events) {
        if (event.kind == HostEventKind::read || event.kind == HostEventKind::upload) {
            sightings.push_back({event.kind == HostEventKind::read ? SiteKind::read : SiteKind::upload,
                                 {inquiry.spot(index, event), event.position, false, event.tensor},
                                 nullptr,
                                 event.detail});
        }
    }
    for (OpId id = 0; id < std::ssize(run.ops); ++id) {
        const OpCall call{inquiry.symbols.operators[run.ops[id].operator_id], run, run.ops[id]};
        const std::string name(call.called.short_name());
        if (const Hazard* hazard = hazard_of(call, release)) {
            TensorId tensor = no_id;
            for_each_tensor(call[hazard->parameter], [&](const TensorRef& operand) { tensor = operand.id; });
            sightings.push_back(
                {hazard->kind == Hazard::Kind::host_read ? SiteKind::read : SiteKind::dynamic_shape,
                 {inquiry.spot(index, id), id, true, tensor},
                 hazard,
                 name,
                 false,
                 passed_real_capture(inquiry, run, id)});
            continue;
        }
        if (pinned.stale_uploads[id] || pinned.awaited_downloads[id]) {
            const TensorRef* source = call.tensor(call.tensor("src") != nullptr ? "src" : "self");
            sightings.push_back({pinned.stale_uploads[id] ? SiteKind::upload : SiteKind::read,
                                 {inquiry.spot(index, id), id, true, source->id},
                                 nullptr,
                                 name,
                                 true});
            continue;
        }
        // A capture that allows a random host operand still freezes it.
        const TensorRef* drawn = random_host_operand(run, call.op, random);
        const TensorRef* misplaced = misplaced_host_tensor(call);
        if (const TensorRef* host = misplaced != nullptr ? misplaced : drawn) {
            sightings.push_back({SiteKind::upload,
                                 {inquiry.spot(index, id), id, true, host->id},
                                 nullptr,
                                 name,
                                 false,
                                 drawn == nullptr && passed_real_capture(inquiry, run, id)});
        }
    }
    std::ranges::stable_sort(sightings, {},
                             [](const Sighting& sighting) { return sighting.occurrence.position; });
    return sightings;
}

SourceReader::LinesByFile lines_with_ops(const Inquiry& inquiry) {
    std::vector<bool> used(inquiry.symbols.stacks.size());
    SourceReader::LinesByFile lines;
    for (const Run& run : inquiry.capture.runs) {
        for (const Op& op : run.ops) {
            const bool on_device = std::ranges::any_of(
                op.writes, [&](StorageId storage) { return !run.storages[storage].on_host; });
            for (StackId node = op.stack; on_device && node != no_id && !used[node];
                 node = inquiry.symbols.stacks[node].parent) {
                used[node] = true;
                const Frame& frame = inquiry.symbols.frames[inquiry.symbols.stacks[node].frame];
                lines[frame.file].insert(frame.line);
            }
        }
    }
    return lines;
}

}  // namespace

const Influence& HazardSite::influence(const Inquiry& inquiry) {
    if (!influence_) {
        std::vector<Frame> stack = inquiry.stack_at(first.spot);
        std::erase_if(stack, [](const Frame& frame) { return frame.library; });
        const Frame place = inquiry.place(first.spot);
        // A shape travels with its tensor, but a number is used up by the op that takes it.
        if (inquiry.source != nullptr && !stack.empty()) {
            influence_ = inquiry.source->influence_of(
                stack, kind == SiteKind::read ? lines_with_ops(inquiry) : SourceReader::LinesByFile());
        } else {
            influence_.emplace().uses.emplace_back(place.file, place.line, place.line);
        }
    }
    return *influence_;
}

std::vector<HazardSite> find_hazard_sites(Inquiry& inquiry) {
    std::vector<HazardSite> sites;
    std::map<std::pair<const Frame*, SiteKind>, std::size_t> known;
    const auto collect = [&](int run, bool judged) {
        for (Sighting& sighting : sightings_in(inquiry, run)) {
            const std::pair key(user_frame(inquiry.symbols, sighting.occurrence.spot.stack), sighting.kind);
            if (judged && known.emplace(key, sites.size()).second) {
                sites.emplace_back();
            }
            // An occurrence that stands takes over from those that were overruled.
            if (judged && sites[known.at(key)].overruled &&
                (!sighting.overruled || sites[known.at(key)].occurrences.empty())) {
                HazardSite& site = sites[known.at(key)];
                site.overruled = sighting.overruled;
                site.is_pinned_copy = sighting.is_pinned_copy;
                site.kind = sighting.kind;
                site.first = sighting.occurrence;
                site.hazard = sighting.hazard;
                site.call = std::move(sighting.call);
            }
            if (judged && !sighting.overruled) {
                inquiry.blame_modules(sighting.occurrence.spot);
            }
            if (const auto site = known.find(key); site != known.end()) {
                sites[site->second].occurrences.push_back(sighting.occurrence);
            }
        }
    };
    for (const int run : inquiry.judged_runs) {
        collect(run, true);
    }
    for (const RunDiff& diff : inquiry.warm_up_diffs) {
        collect(diff.right.index, false);
    }
    return sites;
}

}  // namespace graphstep
