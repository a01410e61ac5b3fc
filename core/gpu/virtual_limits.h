#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace graphstep {

inline constexpr const char* virtual_gpu_name = "graphstep virtual GPU";
inline constexpr std::string_view limit_opening = "graphstep's virtual GPU cannot ";
inline constexpr std::string_view limit_fix = "Check this on a real GPU.";
/// Ends the `what` of a limit that PyTorch's CUDA build does not have.
inline constexpr std::string_view cpu_build_advice =
    " with a CPU build of PyTorch (install the CUDA build for that)";

/// The message for something that only a real GPU can do. `what` completes "cannot".
inline std::string limit_text(std::string_view what) {
    return std::string(limit_opening).append(what) +
           ". That is a limit of the virtual GPU, not of the program.";
}

/// That message, if such a limit is the cause of an error that was raised on the virtual GPU.
std::optional<std::string> limit_behind(std::string_view error);

}  // namespace graphstep
