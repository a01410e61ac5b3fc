#pragma once

#include "core/trace/capture.h"

namespace graphstep {

/// Takes out what Python read from tensors, every number that was passed to an op after such a read, and the
/// elements that comparisons kept. Integers up to 8 stay, since they are mostly dimensions, and so do shapes.
void hide_input_values(Capture& capture);

}  // namespace graphstep
