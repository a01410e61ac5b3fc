#include "core/engine/launch/launcher.h"

namespace graphstep {

std::vector<at::Tensor> output_tensors(const ReplayPlan& plan, std::span<const at::Tensor> inputs,
                                       const std::function<Memory(std::size_t port, StorageId)>& memory_of) {
    const Run& run = plan.run();
    ska::flat_hash_map<TensorId, at::Tensor> tensors;
    for (std::size_t port = 0; port < inputs.size(); ++port) {
        if (inputs[port].defined()) {
            tensors.emplace(run.inputs[port].tensor, inputs[port]);
        }
    }
    ska::flat_hash_map<StorageId, Memory> memories;
    std::vector<at::Tensor> outputs;
    outputs.reserve(run.outputs.size());
    for (const Port& port : run.outputs) {
        at::Tensor& output = tensors[port.tensor];
        if (!output.defined()) {
            const Tensor& tensor = run.tensors[port.tensor];
            Memory& memory = memories[tensor.storage];
            if (!memory.exists()) {
                memory = memory_of(outputs.size(), tensor.storage);
            }
            output = view_of(memory, tensor, plan.dtype(port.tensor));
        }
        outputs.push_back(output);
    }
    return outputs;
}

}  // namespace graphstep
