#pragma once

#include <filesystem>
#include <string>

namespace graphstep {

std::string version();

/// Parts of the installation, found relative to the running program.
std::filesystem::path window_program();
std::filesystem::path sample_models_folder();
/// It has README.md and docs.
std::filesystem::path manual_folder();
/// Its parent may be an environment's site-packages, which must not get on another interpreter's path.
std::filesystem::path python_package_folder();
/// It exists only where Qt was copied into the installation.
std::filesystem::path qt_plugins_folder();

/// $GRAPHSTEP_PYTHON, else the interpreter that pip installed this for, else the one that the engine was
/// built against, else python3.
std::string default_python();

}  // namespace graphstep
