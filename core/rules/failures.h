#pragma once

#include <optional>
#include <string>

#include "core/trace/capture.h"

// `exception`, `crash`, `timeout` and `gpu-fault`.
namespace graphstep {

/// Nothing unless the capture has a failure or a GPU fault.
std::optional<Finding> failure_finding(const Capture& capture);
/// Adds what a later search for the faulting kernel has found to the capture's `gpu-fault`. `op` may be
/// `no_id`.
void locate_fault_finding(Capture& capture, OpId op, const std::string& search_result);

/// The message for the limit of the virtual GPU that has caused `error`, if one has.
std::optional<std::string> virtual_gpu_limit(const Capture& capture, std::string_view error);
/// Whether the code failed, and would have with no capture and on a real GPU too.
bool has_failed(const Capture& capture);

}  // namespace graphstep
