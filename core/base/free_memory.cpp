#include "core/base/free_memory.h"

#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

namespace graphstep {
namespace {

/// The number after `key` in one of the kernel's files, or the first if there is no key.
std::optional<std::int64_t> number_in(const std::string& file, std::string_view key = {}) {
    std::ifstream stream(file);
    for (std::string word; !key.empty() && stream >> word && word != key;) {
    }
    std::int64_t number = 0;
    return stream >> number ? std::optional(number) : std::nullopt;
}

std::string cgroup_folder() {
    std::ifstream stream("/proc/self/cgroup");
    std::string line;
    while (std::getline(stream, line) && !line.starts_with("0::")) {
    }
    return "/sys/fs/cgroup" + (line.starts_with("0::") ? line.substr(3) : "");
}

}  // namespace

std::int64_t free_memory_bytes() {
    constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max() / 1024;
    std::int64_t least = 1024 * number_in("/proc/meminfo", "MemAvailable:").value_or(unlimited);
    for (const auto& [resource, key] : {std::pair(RLIMIT_AS, "VmSize:"), std::pair(RLIMIT_DATA, "VmData:")}) {
        if (rlimit limit{}; ::getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
            least = std::min(least, static_cast<std::int64_t>(limit.rlim_cur) -
                                        1024 * number_in("/proc/self/status", key).value_or(0));
        }
    }
    // A scheduler sets the limit on a group above the process's own. Cached files do not count against it.
    for (std::string folder = cgroup_folder(); folder.starts_with("/sys/fs/cgroup");
         folder.erase(folder.rfind('/'))) {
        if (const std::optional<std::int64_t> limit = number_in(folder + "/memory.max")) {
            least = std::min(least, *limit - number_in(folder + "/memory.stat", "anon").value_or(0));
        }
    }
    return least;
}

}  // namespace graphstep
