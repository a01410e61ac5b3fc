#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

// Getting hold of a thread's ops below autograd and autocast, where they are the ones that really run.
namespace graphstep {

/// `below` are the keys that are left to dispatch on.
using OpHandler = void (*)(const c10::OperatorHandle& handle, c10::DispatchKeySet below,
                           torch::jit::Stack* stack);

/// The key that a thread includes while it is intercepted.
c10::DispatchKey interception_key();
/// Lets `handler` be called, for the operators defined so far at least. It may also be called for ops that
/// nobody asked for, which it must pass on.
void install_interception(OpHandler handler);
/// Runs an op as if it had not been intercepted.
void pass_on(const c10::OperatorHandle& handle, c10::DispatchKeySet below, torch::jit::Stack* stack);

/// Whether the ops that a subclass's `__torch_dispatch__` runs would escape interception if it were passed
/// on.
bool hides_python_dispatch(c10::DispatchKeySet below);
/// Calls `__torch_dispatch__` so that they do not. Returns false, having done nothing, if other keys come
/// first.
bool pass_to_subclass(const c10::OperatorHandle& handle, c10::DispatchKeySet below, torch::jit::Stack* stack);

/// Switches interception on or off for this thread while it lives.
class Intercepting {
public:
    explicit Intercepting(bool on);

private:
    c10::impl::ForceDispatchKeyGuard restore_keys_;
};

/// Until a guard that is older than this call ends.
void intercept_this_thread(bool on = true);

/// False also while PyTorch fills a tensor from Python data, which it hides from such watchers.
bool is_intercepting();

}  // namespace graphstep
