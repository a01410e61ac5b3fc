#include "core/protocol/provenance_messages.h"

namespace graphstep {

GRAPHSTEP_DEFINE_JSON(Contribution, role, tensor, index, value)
GRAPHSTEP_DEFINE_JSON(ProvenanceStep, replay, kept_replay, op, tensor, index, value, contributions)
GRAPHSTEP_DEFINE_JSON(Provenance, steps, origin)

}  // namespace graphstep
