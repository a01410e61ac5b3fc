#pragma once

#include <filesystem>

// Each throws `InputError` if `path` holds a file of another kind than is about to be written there.
namespace graphstep {

void require_replaceable_by_script(const std::filesystem::path& path);
void require_replaceable_by_tensors(const std::filesystem::path& path);
/// A picture may be anyone's, but text must be an earlier export.
void require_replaceable_by_export(const std::filesystem::path& path);

}  // namespace graphstep
