#include "core/analysis/imitation.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <limits>

#include "core/trace/collective.h"

namespace graphstep {

std::string rank_text(const Membership& job) {
    const std::string rank = fmt::format("Rank {} of {}", job.rank, job.world_size);
    switch (job.peers) {
        case Peers::real:
            return rank + (job.node.empty() ? "" : ", on " + job.node) +
                   (job.backend.empty() ? "" : ", with " + job.backend);
        case Peers::supplied:
            return rank + ", in a group that graphstep supplied";
        case Peers::imitated:
            return rank + "; the others are imitated, so what its collectives receive is made up";
        case Peers::none:
            break;
    }
    return {};
}

ImitatedValues::ImitatedValues(const Capture& capture) {
    if (capture.environment.job.peers != Peers::imitated) {
        return;
    }
    const Run& run = capture.main();
    for (const Storage& storage : run.storages) {
        from_.push_back(storage.origin == StorageOrigin::received ? 0 : std::numeric_limits<OpId>::max());
    }
    for (OpId id = 0; id < std::ssize(run.ops); ++id) {
        const Op& op = run.ops[id];
        if (is_collective(capture.symbols.operators[op.operator_id]) ||
            std::ranges::any_of(op.reads, [&](StorageId read) { return holds(read, id); })) {
            for (const StorageId written : op.writes) {
                from_[written] = std::min(from_[written], id + 1);
            }
        }
    }
}

}  // namespace graphstep
