#pragma once

#include "core/import/memory_map.h"
#include "core/import/text_source.h"

namespace graphstep {

/// Reads what `torch.cuda.memory._dump_snapshot` writes. Throws `InputError`.
MemoryMap import_memory_snapshot(
    const std::filesystem::path& path, const ImportProgress& progress = [](double /*fraction*/) {});

}  // namespace graphstep
