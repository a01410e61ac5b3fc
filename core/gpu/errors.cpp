#include "core/gpu/errors.h"

namespace graphstep {

ErrorAdvice capture_advice(int code) {
    switch (code) {
        case cuda_error::capture_unsupported:
            return {
                "capture-error",
                "This call waits for the device or asks about it, which a capture does not allow.",
                "Take it out of the captured code. The usual ones are synchronize(), query(), a copy that "
                "blocks, and a library that sets itself up on first use."};
        case cuda_error::capture_invalidated:
            return {"capture-error",
                    "A call at or just before this line broke the capture, and its error was ignored.",
                    "Look for a try block or an extension that swallows the error of a wait for the device."};
        case cuda_error::capture_merge:
            return {
                "cross-capture-wait", "This wait would tie two separate captures together.",
                "Wait only for events that were recorded in the same capture, or capture both parts as one."};
        case cuda_error::capture_unmatched:
            return {"other-stream", "The capture was ended on a stream other than the one it began on.",
                    "Leave the capture to whoever began it, and switch streams only in a with block."};
        case cuda_error::capture_unjoined:
            return {"unjoined-stream",
                    "This work is on a side stream that the capturing stream never waits for.",
                    "Before the call returns, join it: torch.cuda.current_stream().wait_stream(side)."};
        case cuda_error::capture_isolation:
            return {"cross-capture-wait", "This waits for work that is no part of the capture.",
                    "Wait for it before the capture. To use a side stream, fork it first with "
                    "side.wait_stream(torch.cuda.current_stream())."};
        case cuda_error::capture_implicit:
            return {
                "other-stream",
                "This uses the legacy default stream, which would wait for a capturing stream.",
                "Launch on the current stream; in an extension, that is at::cuda::getCurrentCUDAStream()."};
        case cuda_error::captured_event:
            return {
                "capture-error",
                "An event that was recorded in a capture cannot be queried, timed or waited for by the host.",
                "Time the replay as a whole, or make the event with external=True."};
        case cuda_error::capture_wrong_thread:
            return {"capture-error", "The capture was ended on a thread other than the one that began it.",
                    "Begin and end a capture on one thread."};
        default:
            return {"capture-error", "The call gets through outside a capture, but not inside one.",
                    "Do what the error asks, or keep this call out of the captured code."};
    }
}

std::optional<ErrorAdvice> refusal_advice(std::string_view error, const std::vector<Frame>& stack) {
    const auto says = [&](std::string_view text) { return error.find(text) != std::string_view::npos; };
    if (says("generator not in capture mode") || says("not registered with the capturing graph")) {
        return ErrorAdvice{"unregistered-generator",
                           "This draws from a generator that the graph has not been told of.",
                           "Before the capture, call graph.register_generator_state(generator)."};
    }
    if (says("CUDAGeneratorImpl::") && says("seed")) {
        return ErrorAdvice{
            "reseeded-generator",
            "This seeds a CUDA generator, or asks for its seed, which a capture does not allow.",
            "Do that before the capture. In torch.utils.checkpoint, give preserve_rng_state=False."};
    }
    if (says("capturable is False")) {
        return ErrorAdvice{"capture-error",
                           "This optimizer counts its steps on the host, where a replay would not.",
                           "Make it with capturable=True, and run one step before the capture."};
    }
    if (says("does not support the autocast caching")) {
        return ErrorAdvice{
            "capture-error",
            "Autocast's cache would hand the graph copies of the weights that no replay renews.",
            "Give torch.autocast cache_enabled=False."};
    }
    if (says("invalid argument") && !stack.empty() && stack.back().function == "wait" &&
        stack.back().file.ends_with("/cuda/streams.py")) {
        return ErrorAdvice{"cross-capture-wait",
                           "This waits for an event that was recorded in another capture.",
                           "Wait between the replays instead, or make the event with external=True."};
    }
    if (says("Cannot construct a new CUDAGeneratorImpl")) {
        return ErrorAdvice{"unregistered-generator",
                           "This makes a CUDA generator, which a capture does not allow.",
                           "Make it before the capture, and call graph.register_generator_state(generator)."};
    }
    return std::nullopt;
}

bool is_stale_autograd_stream(std::string_view error, const std::vector<Frame>& stack) {
    // From 2.13 on, PyTorch says so itself. Before that, the engine's wait fails with error 905 or 906.
    const auto says = [&](std::string_view text) { return error.find(text) != std::string_view::npos; };
    return says("has a stale reference") ||
           (!stack.empty() && stack.back().function == "_engine_run_backward" &&
            (says("uncaptured work") || says("legacy stream")));
}

ErrorAdvice fault_advice(int code) {
    switch (code) {
        case cuda_error::device_assert:
            return {"gpu-fault", "A kernel's own check failed.",
                    "Look for an index, a class label or a position that is out of range. Step to the op and "
                    "look at its operands."};
        case cuda_error::illegal_address:
            return {"gpu-fault", "A kernel touched memory that is not its own.",
                    "Look for an index out of range, or a tensor that was freed after the graph took its "
                    "address."};
        default:
            return {"gpu-fault", "A kernel failed.", "Run the model under compute-sanitizer to see why."};
    }
}

int capture_code_in(Gpu& gpu, std::string_view message) {
    for (int code = cuda_error::capture_unsupported; code <= cuda_error::capture_wrong_thread; ++code) {
        if (message.find(gpu.error_text(code)) != std::string_view::npos) {
            return code;
        }
    }
    return 0;
}

std::optional<GpuError> sticky_error(Gpu& gpu) {
    // Lists of sticky codes go out of date. What marks such an error is that clearing it does not work.
    std::optional<GpuError> lasting;
    for (int attempt = 0; attempt < 2; ++attempt) {
        try {
            gpu.synchronize();
            return std::nullopt;
        } catch (const GpuError& error) {
            lasting = error;
        }
    }
    return lasting;
}

}  // namespace graphstep
