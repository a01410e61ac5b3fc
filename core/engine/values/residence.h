#pragma once

#include <ATen/core/Tensor.h>

namespace graphstep {

/// While CUDA is emulated, where the program believes a CPU tensor's memory to be.
enum class Residence {
    /// Nothing has said: it was loaded, made on an unwatched thread, or made by a factory that C++ called.
    unknown,
    host,
    pinned,
    device,
};

/// It belongs to the storage, so views share it. A tensor without one is always `unknown`.
Residence residence_of(const at::Tensor& tensor);
void set_residence(const at::Tensor& tensor, Residence residence);

}  // namespace graphstep
