#pragma once

#include <ATen/core/ivalue.h>

#include "core/engine/session/process_log.h"

// Follows the storages that cudagraph trees returns, each of which belongs to one run of one graph. It logs a
// `CompiledOutputUse` when one is used after its step. Nothing here keeps a storage alive.
namespace graphstep {

/// `run` says where they come from.
void add_compiled_outputs(const std::vector<at::Tensor>& outputs, const CompiledOutputUse& run);
/// The outputs so far are given up by the call with this stack. Unless PyTorch now `raises` on their use,
/// they hold their values until `overwrite_compiled_outputs`, and may be copied into the next graph's inputs.
void end_compiled_step(int device, StackId stack, bool raises);
void overwrite_compiled_outputs(int device);

enum class OutputUse {
    view,  ///< it counts only if PyTorch raises
    values,
    in_place,  ///< by a graph that may overwrite it as it runs
};
void note_use_of_compiled_outputs(ProcessLog& log, std::span<const c10::IValue> arguments, OutputUse how,
                                  bool is_backward = false);
/// For PyTorch's error, which it can raise before any op. Logs a use of the likeliest output, unless one that
/// raises was logged before. Returns false if there is none.
bool explain_overwritten_output(ProcessLog& log, StackId stack);

}  // namespace graphstep
