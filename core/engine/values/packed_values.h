#pragma once

#include <ATen/core/ivalue.h>

#include <optional>
#include <string>

// Values that are more than a block of memory, as bytes: sparse, nested, quantized and oneDNN tensors, and
// PyTorch's own objects for packed quantized weights. There is no pickle in them.
namespace graphstep {

/// Nothing for any other kind of value, such as an extension's object.
std::optional<std::string> pack_value(const c10::IValue& value);
/// Throws if the bytes are not such a value, or if its parts do not fit together.
c10::IValue unpack_value(std::string_view bytes, c10::Device device);

}  // namespace graphstep
