#pragma once

#include <string>
#include <string_view>

#include "core/trace/capture.h"

// The words for a capture's parts that the command line, the findings and the window share.
namespace graphstep {

/// "float32[1×3×224×224]"
std::string tensor_text(const Tensor& tensor);
/// A tensor's name if the model has one for it, else its dtype and shape.
std::string tensor_label(const Run& run, TensorId tensor);
std::string argument_text(const Run& run, const Argument& argument);
/// "add(self=float32[4×8], other=1.5, alpha=1)"
std::string call_text(const Symbols& symbols, const Run& run, const Op& op);
std::string_view op_name(const Symbols& symbols, const Op& op);
/// "op 51 (convolution in layer2.0.conv2)"
std::string op_text(const Symbols& symbols, const Run& run, OpId op);
/// Empty for the model itself and outside any module.
std::string module_path(const Symbols& symbols, const Run& run, CallId call);
/// The stack that explains an op: its own, or its forward op's if it is part of a backward pass.
StackId source_stack(const Run& run, const Op& op);
bool has_custom_ops(const Symbols& symbols);
/// "warm-up 1", "capture", "retrace 2"
std::string run_name(const Capture& capture, int run);
/// "3, 7 and 100-110", or with `reasons`, "3 (a new NaN or infinity) and 12 (the last)".
std::string kept_numbers_text(const Capture& capture, bool reasons);
/// One line from the capture's excerpts, or an empty string.
std::string source_line(const Capture& capture, const std::string& file, int line);
/// "model.py:12: also here"
std::string consequence_text(const Consequence& consequence);
/// "accepted by a comment"
std::string acceptance_text(const Finding& finding);
/// What was checked: "model.py:make", "Net in train mode".
std::string target_text(const CheckOptions& options);
/// "backbone (ResNet): 62% of the time, 229 ops"
std::string part_text(const ReplayablePart& part);
/// "CPU", "GPU" or "virtual GPU".
std::string device_text(const Capture& capture);
/// The GPU and its CUDA, or the processor and the number of threads.
std::string machine_text(const Capture& capture);
/// "median of 7, from 150 ms to 190 ms"
std::string spread_text(const Spread& time);
/// "Replayable", "Not replayable", "Failed"
std::string_view verdict_title(Verdict verdict);
/// The warning about the first of a program's replays to leave a NaN or an infinity, or null.
const Finding* non_finite_replay(const std::vector<Finding>& findings);
/// One sentence on what the verdict rests on.
std::string verdict_reason(const Capture& capture);

}  // namespace graphstep
