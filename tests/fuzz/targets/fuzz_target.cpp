#include "tests/fuzz/targets/fuzz_target.h"

#include <spdlog/fmt/ranges.h>

#include "core/base/files.h"

namespace graphstep {

bool FuzzTarget::accepts(std::string_view input) const {
    return unless_refused([&] { check(input); });
}

FuzzTarget fuzz_target_named(std::string_view name) {
    std::vector<std::string_view> names;
    for (const auto make :
         {protocol_target, trace_target, nsight_target, snapshot_target, dot_target, slice_target,
          breakpoint_target, small_formats_target, capture_target, migration_target, events_target}) {
        FuzzTarget target = make();
        if (target.name == name) {
            return target;
        }
        names.push_back(target.name);
    }
    throw InputError("there is no fuzz target named '{}'; there are {}", name, fmt::join(names, ", "));
}

void require_property(bool holds, const char* property) {
    if (!holds) {
        throw std::logic_error(fmt::format("it does not hold that {}", property));
    }
}

std::filesystem::path scratch_file(std::string_view name, std::string_view bytes) {
    static const TemporaryFolder folder;
    std::filesystem::path path = folder.path() / name;
    // Not `write_file`, whose sync would take most of a fuzzer's time. Truncating makes ext4 flush as well.
    std::filesystem::remove(path);
    require_property((std::ofstream(path, std::ios::binary) << bytes << std::flush).good(),
                     "the temporary folder has room");
    return path;
}

}  // namespace graphstep
