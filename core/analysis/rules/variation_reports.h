#pragma once

#include <map>

#include "core/analysis/rules/inquiry.h"

namespace graphstep {

bool input_shapes_differ(const RunDiff& diff);

/// Words the differences between runs that have no hazard site for a cause. A cause that shows again, in
/// another retrace or on another line, gets the finding that it already has.
class VariationReports {
public:
    explicit VariationReports(Inquiry& inquiry) : inquiry_(inquiry) {}

    Finding& host_control(const RunDiff& diff, const Hunk& hunk, const Spot& spot);
    /// `spot` is an op of the captured run.
    Finding& frozen_value(const Spot& spot, int argument);
    Finding& unforeseen_shape(const RunDiff& diff, const Spot& spot, Hunk::Kind kind = Hunk::Kind::shape);
    void warm_up_differs(const RunDiff& diff, const Hunk& hunk, const Spot& spot);

private:
    /// The name of a host generator that the run drew from, or an empty string.
    std::string host_generator(int run) const;

    Inquiry& inquiry_;
    std::map<std::string, Finding*> known_;
};

}  // namespace graphstep
