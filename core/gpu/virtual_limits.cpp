#include "core/gpu/virtual_limits.h"

#include <array>

namespace graphstep {
namespace {

/// These have their own copies of the runtime, and so fail in their own words.
constexpr auto library_errors = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"CUBLAS_STATUS_", "cuBLAS"},
     {"when calling `cusparse", "cuSPARSE"},
     {"CUSOLVER_STATUS_", "cuSOLVER"},
     {"CUDNN_STATUS_", "cuDNN"},
     {"cuFFT error", "cuFFT"},
     {"NCCL Error", "NCCL"},
     {"undefined symbol: cu", "a library that calls CUDA's driver"}});

}  // namespace

std::optional<std::string> limit_behind(std::string_view error) {
    if (const std::size_t start = error.find(limit_opening); start != std::string_view::npos) {
        return std::string(error.substr(start, error.find('\n', start) - start));
    }
    for (const auto& [phrase, library] : library_errors) {
        if (error.find(phrase) != std::string_view::npos) {
            return limit_text("run the kernels of " + std::string(library));
        }
    }
    if (error.find("without ATen_cuda library") != std::string_view::npos ||
        error.find("cannot import name '_cuda_") != std::string_view::npos) {
        return limit_text(std::string("do this").append(cpu_build_advice));
    }
    return std::nullopt;
}

}  // namespace graphstep
