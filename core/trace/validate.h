#pragma once

#include "core/trace/capture.h"

namespace graphstep {

/// Throws `InputError` unless every id is in range and every tree is a tree, so that other code may
/// index without checking.
void validate(const Capture& capture);

}  // namespace graphstep
