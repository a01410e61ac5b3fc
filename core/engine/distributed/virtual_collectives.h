#pragma once

namespace graphstep {

/// Lets torch.distributed's operators take the virtual GPU's tensors. The group's CPU back end does the work,
/// and a graph can hold it, as one can NCCL's.
void install_virtual_collectives();

}  // namespace graphstep
