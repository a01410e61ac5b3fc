#pragma once

#include "core/import/text_source.h"
#include "core/timeline/timeline.h"
#include "core/trace/capture.h"

namespace graphstep {

struct TraceOptions {
    ImportProgress progress = [](double /*fraction*/) {};
    /// Counting and comparing have no use for the events' arguments. Collectives keep theirs.
    bool with_arguments = true;
    /// False among a job's ranks, where the heading already gives the rank.
    bool rank_in_caption = true;
};

/// Reads a trace of PyTorch's profiler, any other in Chrome's JSON format, or an export of Nsight Systems.
/// Throws `InputError`.
Timeline import_trace(const std::filesystem::path& path, const TraceOptions& options = {});
/// The rank that a trace was made on, or nothing. It reads the events only if they come first. Throws
/// `InputError`.
std::optional<Membership> membership_of_trace(const std::filesystem::path& path,
                                              const ImportProgress& progress);

}  // namespace graphstep
