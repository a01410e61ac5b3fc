#pragma once

#include <optional>

#include "core/gpu/gpu.h"

// CUDA's error codes, and what they mean to someone who captures a model.
namespace graphstep {

/// core/cuda checks these against the headers.
namespace cuda_error {
inline constexpr int invalid_value = 1;
inline constexpr int out_of_memory = 2;
inline constexpr int invalid_device = 101;
inline constexpr int invalid_handle = 400;
inline constexpr int illegal_state = 401;
inline constexpr int illegal_address = 700;
inline constexpr int device_assert = 710;
inline constexpr int not_supported = 801;
inline constexpr int capture_unsupported = 900;
inline constexpr int capture_invalidated = 901;
inline constexpr int capture_merge = 902;
inline constexpr int capture_unmatched = 903;
inline constexpr int capture_unjoined = 904;
inline constexpr int capture_isolation = 905;
inline constexpr int capture_implicit = 906;
inline constexpr int captured_event = 907;
inline constexpr int capture_wrong_thread = 908;
}  // namespace cuda_error

struct ErrorAdvice {
    std::string_view rule;
    std::string_view cause;
    std::string_view fix;
};

/// For any code, or 0.
ErrorAdvice capture_advice(int code);
/// For the errors with which PyTorch itself refuses something in a capture.
std::optional<ErrorAdvice> refusal_advice(std::string_view error, const std::vector<Frame>& stack = {});
ErrorAdvice fault_advice(int code);

/// Whether a capture failed with this text because autograd's engine used a stream from before the capture.
bool is_stale_autograd_stream(std::string_view error, const std::vector<Frame>& stack);
inline constexpr ErrorAdvice stale_autograd_advice{
    "other-stream",
    "The backward pass reaches an autograd node that was made on another stream before the capture, and that "
    "something has kept alive, such as an earlier loss or DistributedDataParallel.",
    "Delete or detach earlier losses and outputs before the capture. Build DistributedDataParallel on the "
    "side "
    "stream on which you warm up."};

/// The capture error that a message from PyTorch quotes, or 0. A Python exception has no code, only its text.
int capture_code_in(Gpu& gpu, std::string_view message);
/// The sticky error, if any, after which this process cannot use the GPU. Not to be called during a capture.
std::optional<GpuError> sticky_error(Gpu& gpu);

}  // namespace graphstep
