#pragma once

#include "core/export/rank_stack.h"
#include "core/export/table.h"

// What `info`, the window, figures and reports say of a job's ranks. The JSON fields are a public interface.
namespace graphstep {

/// "2 of 128 ranks"
std::string stack_title(const RankStack& stack);
/// How the ranks were lined up and how well, as a sentence. Empty if they were not.
std::string alignment_text(const RankStack& stack);
/// Its limits, with their capitals and full stops. A figure leaves out those that name files.
std::vector<std::string> stack_sentences(const RankStack& stack, bool with_files = true);

/// A row for each member.
Table rank_table(const RankStack& stack);
/// The longest delay first. The first cell is the collective's number, from 1.
Table collective_table(const RankStack& stack);

std::string stack_text(const RankStack& stack);
Json stack_json(const RankStack& stack);

}  // namespace graphstep
