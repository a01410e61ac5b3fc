#include "core/base/installation.h"

#include <cstdlib>

namespace graphstep {
namespace {

std::filesystem::path prefix() {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

}  // namespace

std::string version() {
    return GRAPHSTEP_VERSION;
}

std::filesystem::path window_program() {
    return prefix() / "bin/graphstep-window";
}

std::filesystem::path python_package_folder() {
    return prefix() / "lib/graphstep/python/graphstep";
}

std::filesystem::path sample_models_folder() {
    return std::filesystem::weakly_canonical(prefix() / "share/graphstep/sample_models");
}

std::string default_python() {
    if (const char* chosen = std::getenv("GRAPHSTEP_PYTHON"); chosen != nullptr && *chosen != '\0') {
        return chosen;
    }
    return std::filesystem::exists(GRAPHSTEP_BUILD_PYTHON) ? GRAPHSTEP_BUILD_PYTHON : "python3";
}

}  // namespace graphstep
