#pragma once

#include <filesystem>
#include <memory>

#include "core/analysis/imitation.h"
#include "core/analysis/memory_profile.h"
#include "core/base/files.h"
#include "core/debugger/variables.h"
#include "core/import/dump_capture.h"
#include "core/trace/capture.h"
#include "views/session/task_view.h"

namespace graphstep {

/// A capture and what the panels derive from it. It never changes, so any thread may read it.
struct Document {
    /// Throws `InputError`. Slow for a large capture. `scratch` is the folder to keep if the file is
    /// temporary.
    static std::shared_ptr<const Document> load(const std::filesystem::path& path,
                                                std::shared_ptr<TemporaryFolder> scratch = {});
    static std::shared_ptr<const Document> of_capture(const std::filesystem::path& path,
                                                      std::shared_ptr<const Capture> capture,
                                                      std::optional<int> stream_cap);
    static std::shared_ptr<const Document> of_dump(const std::filesystem::path& path,
                                                   std::shared_ptr<const DumpCapture> dump,
                                                   std::optional<int> stream_cap = {});

    std::filesystem::path file;
    std::shared_ptr<TemporaryFolder> scratch;
    std::shared_ptr<const Capture> shared_capture;
    /// Set if `capture` only stands for a dump of a CUDA graph, and so has no times, shapes or source.
    std::shared_ptr<const DumpCapture> dump;
    const Capture& capture = *shared_capture;
    Outline outline;
    GraphOutline graph;
    MemoryProfile memory;
    /// Under the cap that it was loaded with, by default the capture's own.
    TaskViewPtr tasks;
    ImitatedValues imitated;
    /// For the UI thread alone.
    std::shared_ptr<const Variables> variables;

    const Run& run() const { return capture.main(); }
    const Symbols& symbols() const { return capture.symbols; }
    OpId op_count() const { return static_cast<OpId>(run().ops.size()); }
    /// The worst finding at any of the node's ops, or null. Notes do not count.
    const Finding* problem_in(const OutlineNode& node) const;
    const Finding* problem_in(NodeId node) const { return problem_in(outline[node]); }
};

using DocumentPtr = std::shared_ptr<const Document>;

}  // namespace graphstep
