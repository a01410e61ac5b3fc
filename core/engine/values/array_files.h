#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <string>

namespace graphstep {

using TensorsByName = std::map<std::string, at::Tensor>;

/// Reads safetensors or .npy, whatever the file is called. The one tensor of a .npy file has an empty name.
/// Throws `InputError` that names the file.
TensorsByName read_tensors(const std::filesystem::path& path);

/// Writes straight into `staged`, in the format that the extension of its final `name` calls for: .npy, or
/// else safetensors. Returns a sentence if a dtype that the format lacks had to be widened.
std::string write_tensors(const std::filesystem::path& staged, const std::filesystem::path& name,
                          const TensorsByName& tensors);

/// The dtype in which values of `dtype` go into a .npy file, with no loss.
c10::ScalarType npy_dtype(c10::ScalarType dtype);

}  // namespace graphstep
