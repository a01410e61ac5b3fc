#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <string>

namespace graphstep {

using TensorsByName = std::map<std::string, at::Tensor>;

/// Throws `InputError` that names the file.
TensorsByName read_tensors(const std::filesystem::path& path);
/// Writes safetensors straight into `path`, which the client has staged.
void write_tensors(const std::filesystem::path& path, const TensorsByName& tensors);

}  // namespace graphstep
