#pragma once

#include <ATen/core/ivalue.h>

#include <string>
#include <string_view>

#include "core/trace/argument.h"

// PyTorch's enumerations by the names that captures store. Unknown names throw `InputError`.
namespace graphstep {

std::string_view dtype_name(c10::ScalarType dtype);
c10::ScalarType dtype_named(const std::string& name);

/// `number` is a dtype, layout or memory format as an op receives it.
Named name_number(Named::Kind kind, std::int64_t number);
c10::IValue value_named(const Named& named);

/// The first line of an error from PyTorch or Python, without its backtrace.
std::string error_summary(const std::exception& error);

}  // namespace graphstep
