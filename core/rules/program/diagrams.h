#pragma once

#include "core/rules/program/event_rule.h"
#include "core/rules/program/pending_accesses.h"

// The parts of a `FindingDiagram`.
namespace graphstep {

/// `memory` is the allocation that it accesses.
MemoryAccess drawn_access(const Launched& launched, const Allocation& memory, const EventContext& context);
/// The tensors that have had any of `memory`'s bytes since it was allocated, with the last write to each, and
/// then `accesses`.
FindingDiagram ownership_diagram(const Allocation& memory, std::vector<MemoryAccess> accesses,
                                 const EventContext& context);

}  // namespace graphstep
