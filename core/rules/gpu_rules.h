#pragma once

#include "core/analysis/tolerance.h"
#include "core/rules/rule_context.h"

// The rules that need a GPU. docs/cuda.md describes each.
namespace graphstep {

/// Confirms or overrules the findings so far by what the real captures showed, and adds those that only a
/// real capture can make.
void report_real_captures(RuleContext& context);

/// Whether the op-by-op replays agree with the model's calls, so that what they differ by is noise.
bool replays_differ_by_rounding_at_most(const Capture& capture);

/// How a graph's replays compare with the model's calls.
struct GraphAgreement {
    ValueVerdict::Kind kind = ValueVerdict::Kind::identical;
    /// The output that differs most, and the run whose inputs gave it. Null if none differs.
    const OutputError* output = nullptr;
    int run = no_id;
};

GraphAgreement graph_agreement(const Capture& capture, const GraphTrial& trial);

}  // namespace graphstep
