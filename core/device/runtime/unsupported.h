#pragma once

namespace graphstep::runtime {

/// `unsupported` of calls.h, without CUDA's types.
int report_limit(const char* what);
/// The same, but it does not become the thread's last error.
int note_limit(const char* what);

}  // namespace graphstep::runtime
