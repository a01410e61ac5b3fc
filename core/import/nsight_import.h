#pragma once

#include "core/import/text_source.h"
#include "core/timeline/timeline.h"

namespace graphstep {

/// Reads what `nsys export --type sqlite` writes. Throws `InputError`.
Timeline import_nsight_export(const std::filesystem::path& path, const ImportProgress& progress,
                              bool with_arguments);

}  // namespace graphstep
