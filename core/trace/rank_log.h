#pragma once

#include "core/trace/capture.h"
#include "core/trace/collective.h"

// What one process of a job did, from joining it to its end.
namespace graphstep {

/// Calls that are alike in all that is logged share one of these.
struct CollectiveSite : Exchange {
    /// Of a send or a receive.
    std::string tag;
    /// The dtypes and shapes that must be the same in every rank.
    std::vector<std::string> tensors;
    /// Into `RankLog::stacks`.
    int stack = no_id;
};

/// Where a rank is that has begun no collective for a while.
struct RankPause {
    /// How many it had begun by then.
    std::int64_t calls = 0;
    double seconds = 0;
    /// Whether the last is still under way. Its back end may not say.
    bool waiting = false;
    bool may_be_waiting = false;
    bool in_debugger = false;
    std::vector<Frame> stack;
};

struct RankEnding {
    /// "exit", "exception" or "signal"; "stopped" if graphstep ended it; empty if it went without a word.
    std::string kind;
    int signal = 0;
    /// By its machine's calendar clock.
    std::int64_t time_ns = 0;
};

struct RankLog {
    Membership member;
    std::vector<std::vector<Frame>> stacks;
    std::vector<CollectiveSite> sites;
    /// Into `sites`, in the order in which they began.
    std::vector<std::int32_t> calls;
    /// Fingerprints of the model's inputs in its first calls, and where it is called.
    std::vector<std::uint64_t> batches;
    std::vector<Frame> model_call;
    /// The latest, which may be long over.
    RankPause pause;
    RankEnding ending;

    bool was_stopped() const { return ending.kind == "stopped"; }
    /// Whether it has begun no collective since.
    bool is_paused() const { return pause.seconds > 0 && pause.calls == std::ssize(calls); }
};

}  // namespace graphstep
