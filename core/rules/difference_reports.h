#pragma once

#include <map>

#include "core/rules/rule_context.h"

namespace graphstep {

bool input_shapes_differ(const RunDiff& diff);

/// Words the differences between runs that have no hazard site for a cause. A cause that shows again, in
/// another retrace or on another line, gets the finding that it already has.
class DifferenceReports {
public:
    explicit DifferenceReports(RuleContext& context) : context_(context) {}

    Finding& host_control(const RunDiff& diff, const Hunk& hunk, const EventLocation& location);
    /// `location` is an op of the captured run.
    Finding& frozen_value(const EventLocation& location, int argument);
    Finding& unforeseen_shape(const RunDiff& diff, const EventLocation& location,
                              Hunk::Kind kind = Hunk::Kind::shape);
    void warm_up_differs(const RunDiff& diff, const Hunk& hunk, const EventLocation& location);

private:
    /// The name of a host generator that the run drew from, or an empty string.
    std::string host_generator(int run) const;

    RuleContext& context_;
    std::map<std::string, Finding*> known_;
};

}  // namespace graphstep
