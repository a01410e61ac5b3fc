#include "core/engine/launch/launcher.h"

namespace graphstep {

std::vector<at::Tensor> output_tensors(const ReplayPlan& plan,
                                       const std::function<Memory(std::size_t port, StorageId)>& memory_of) {
    const Run& run = plan.run();
    ska::flat_hash_map<StorageId, Memory> memories;
    std::vector<at::Tensor> outputs;
    outputs.reserve(run.outputs.size());
    for (const Port& port : run.outputs) {
        const Tensor& tensor = run.tensors[port.tensor];
        Memory& memory = memories[tensor.storage];
        if (!memory.exists()) {
            memory = memory_of(outputs.size(), tensor.storage);
        }
        outputs.push_back(view_of(memory, tensor, plan.dtype(port.tensor)));
    }
    return outputs;
}

}  // namespace graphstep
