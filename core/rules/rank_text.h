#pragma once

#include "core/trace/rank_log.h"

// The words for ranks and their collectives in a job's findings.
namespace graphstep {

/// "rank 3", "ranks 0 and 1", "ranks 0 to 5 and 7"
std::string ranks_text(const std::vector<std::int64_t>& ranks);
/// "all_reduce (sum) of float32[4×8]"
std::string collective_text(const CollectiveSite& site);
/// "was ended by signal 15 (Terminated)"
std::string ending_text(const RankEnding& ending);
/// Its last collective, and what became of it then.
std::string location_text(const RankLog& log, bool waits);
/// Empty if it made none.
std::vector<Frame> last_call_stack(const RankLog& log);
Consequence at_place(const std::vector<Frame>& stack, std::string message);

/// Joins the ranks of which the same is said at the same line, since a job may have thousands.
struct RanksByText {
    struct Entry {
        std::string text;
        std::vector<Frame> stack;
        std::vector<std::int64_t> ranks;
    };
    std::vector<Entry> entries;

    void add(int rank, const std::string& text, const std::vector<Frame>& stack);
    /// The last of those with the fewest ranks. There must be one.
    const Entry& rarest() const;
};

}  // namespace graphstep
