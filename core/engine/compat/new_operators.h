#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <atomic>
#include <functional>
#include <mutex>

namespace graphstep {

/// Keeps track of the operators that the dispatcher has, for code that registers a kernel for each of them.
/// It must never be destroyed.
class NewOperators {
public:
    NewOperators();

    /// Calls `visit` for each operator that it has not been called for. That is cheap if there are none.
    /// PyTorch's warnings about displaced kernels are left out meanwhile.
    void for_each(const std::function<void(const c10::OperatorHandle&)>& visit);
    bool has_any() const { return has_any_; }

private:
    struct Listener;

    std::mutex visiting_;
    std::mutex mutex_;
    std::vector<c10::OperatorName> names_;
    std::atomic<bool> has_any_ = false;
    c10::RegistrationHandleRAII listening_;
};

/// The kernel that a new one on this key would displace, or nothing if ops fall through the key.
std::optional<c10::SafeKernelFunction> kernel_on_key(const c10::OperatorHandle& handle, c10::DispatchKey key);
/// For good, since PyTorch's dispatcher may be destroyed before anything of ours.
void register_for_good(const c10::OperatorHandle& handle, c10::DispatchKey key, c10::KernelFunction kernel);

}  // namespace graphstep
