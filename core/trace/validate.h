#pragma once

#include "core/trace/capture.h"

namespace graphstep {

/// Throws `InputError` unless every id is in range and every tree is a tree, so that other code may
/// index without checking.
void validate(const Capture& capture);
/// The part of that which uses no row of a `ChunkedVector`.
void validate_without_rows(const Capture& capture);
/// Of the stacks from `first_stack` on.
void validate(const Symbols& symbols, std::size_t first_stack = 0);

}  // namespace graphstep
