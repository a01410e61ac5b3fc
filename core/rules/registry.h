#pragma once

#include <span>
#include <string_view>

#include "core/log/event.h"
#include "core/trace/finding.h"

namespace graphstep {

struct Rule {
    /// As findings and the manual give it: "dead-input".
    std::string_view id;
    /// What it looks for, as a phrase.
    std::string_view name;
    /// The worst that its findings have.
    Severity severity;
    /// Without these events it could be wrong either way, so it is reported as not checked.
    EventGroups needs = 0;
};

std::span<const Rule> all_rules();
bool is_rule(std::string_view id);
/// For an id that the user has typed. Throws `InputError` that lists the rules.
void require_rule(std::string_view id);
/// Throws `std::logic_error` for an id that is not listed.
const Rule& rule_with_id(std::string_view id);

/// A finding of a listed rule, with that rule's severity.
Finding finding_of(std::string_view rule, std::string message, std::string fix = {});

inline constexpr std::string_view out_of_bounds_fix =
    "Give the access a mask that leaves out what lies past the tensor's end, and check the grid, sizes and "
    "strides that the "
    "launch passes.";

}  // namespace graphstep
