#include "core/base/installation.h"

#include <cstdlib>

namespace graphstep {
namespace {

std::filesystem::path prefix() {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

/// pip's programs are in a folder beside the package; see cmake/Install.cmake.
bool installed_by_pip() {
    return prefix().filename() == "graphstep.app" &&
           std::filesystem::exists(prefix().replace_extension() / "installation.json");
}

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

}  // namespace

std::string version() {
    return GRAPHSTEP_VERSION;
}

std::filesystem::path window_program() {
    return prefix() / "bin/graphstep-window";
}

std::filesystem::path python_package_folder() {
    return installed_by_pip() ? prefix().replace_extension() : prefix() / "lib/graphstep/python/graphstep";
}

std::filesystem::path qt_plugins_folder() {
    return prefix() / "lib/graphstep/runtime/plugins";
}

std::filesystem::path sample_models_folder() {
    return std::filesystem::weakly_canonical(prefix() / "share/graphstep/sample_models");
}

std::filesystem::path manual_folder() {
    return prefix() / "share/graphstep/manual";
}

std::string default_python() {
    if (std::string chosen = variable("GRAPHSTEP_PYTHON"); !chosen.empty()) {
        return chosen;
    }
    if (std::string own = variable("GRAPHSTEP_OWN_PYTHON"); !own.empty() && installed_by_pip()) {
        return own;
    }
    return std::filesystem::exists(GRAPHSTEP_BUILD_PYTHON) ? GRAPHSTEP_BUILD_PYTHON : "python3";
}

}  // namespace graphstep
