#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "core/trace/symbols.h"

// The dispatcher's operators that stand for compiled kernels.
namespace graphstep {

/// `called` must never be destroyed.
void add_kernel(const c10::OperatorName& name, const Operator& called);
/// Null for any other operator.
const Operator* kernel_behind(const c10::OperatorHandle& handle);

}  // namespace graphstep
