#pragma once

#include "core/import/text_source.h"
#include "core/timeline/timeline.h"

namespace graphstep {

struct TraceOptions {
    ImportProgress progress = [](double /*fraction*/) {};
    /// Counting and comparing have no use for the events' arguments.
    bool with_arguments = true;
};

/// Reads a trace of PyTorch's profiler, or any other in Chrome's JSON format. Throws `InputError`.
Timeline import_trace(const std::filesystem::path& path, const TraceOptions& options = {});

}  // namespace graphstep
