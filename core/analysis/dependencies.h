#pragma once

#include <vector>

#include "core/trace/run.h"

namespace graphstep {

/// Values that flow into an op.
struct DataEdge {
    /// The op that last wrote the storage, or `no_id` if it still holds what it held at the start.
    OpId producer = no_id;
    TensorId tensor = no_id;
};

struct DataFlow {
    /// By op, one edge for each storage among its arguments. Only ops that launch work produce.
    std::vector<std::vector<DataEdge>> into_op;
    /// By storage, the op that wrote it last, or `no_id`.
    std::vector<OpId> last_writer;
};

DataFlow data_flow(const Run& run);

/// By storage, the last op that needs it. The run's outputs are needed to `run.ops.size()`.
std::vector<OpId> last_uses(const Run& run);

/// By storage, whether its values depend on the run's inputs.
std::vector<bool> derived_from_inputs(const Run& run);

}  // namespace graphstep
