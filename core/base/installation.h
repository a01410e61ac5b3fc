#pragma once

#include <filesystem>
#include <string>

namespace graphstep {

std::string version();

/// Parts of the installation, found relative to the running program.
std::filesystem::path window_program();
std::filesystem::path python_package_folder();
std::filesystem::path sample_models_folder();

/// $GRAPHSTEP_PYTHON, else the interpreter that the engine was built against, else python3.
std::string default_python();

}  // namespace graphstep
