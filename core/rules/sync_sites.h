#pragma once

#include "core/analysis/op_knowledge.h"
#include "core/rules/rule_context.h"

namespace graphstep {

/// One line of the program at which a GPU would have to wait for the host, or the host for it.
struct SyncSite {
    enum class Kind { dynamic_shape, read, upload };

    struct Occurrence {
        EventLocation location;
        /// How many ops came before it.
        OpId position = 0;
        bool is_op = false;
        TensorId tensor = no_id;
    };

    Kind kind = Kind::read;
    /// In all runs, warm-ups included. `first` is the earliest in a judged run.
    std::vector<Occurrence> occurrences;
    Occurrence first;
    /// The op's hazard, or null if Python did it; `call` then says how.
    const SyncCause* sync_cause = nullptr;
    std::string call;
    /// A copy that a graph can hold, though not the host's work around it.
    bool is_pinned_copy = false;
    /// The op table objects to it, but a real capture took in every occurrence in the judged runs.
    bool overruled = true;

    /// Set once a difference between runs has been traced to it.
    std::optional<ControlStatement> decides;
    bool shapes_differed = false;
    std::vector<std::pair<EventLocation, std::string>> effects;

    /// What the source does with the value that it reads, worked out when first asked for.
    const Influence& influence(const RuleContext& context);

private:
    std::optional<Influence> influence_;
};

/// In the order in which they first occur. Lines that only warm-ups reach are left out.
std::vector<SyncSite> find_sync_sites(RuleContext& context);

/// Reports `host-sync`, `data-dependent-branch`, `data-dependent-loop`, `dynamic-shape` and `host-tensor`.
void report_sync_sites(RuleContext& context, std::vector<SyncSite>& sites);

}  // namespace graphstep
