#pragma once

#include <span>

#include "core/trace/coverage.h"

// The coverage of compiled functions in words, for the terminal, the HTML report and the window.
namespace graphstep {

/// "18 of 24 launches (75%)". Only all of them are 100%, and only none 0%.
std::string share_text(const LaunchCount& count);
/// One or two sentences on how much of it ran in graphs.
std::string coverage_summary(const FunctionCoverage& function);
/// "Graph break" for "graph-break".
std::string reason_title(const CoverageReason& reason);
/// Ends in an empty line, or is empty.
std::string coverage_text(std::span<const FunctionCoverage> functions);

}  // namespace graphstep
