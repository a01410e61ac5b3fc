#include "core/engine/compat/interception.h"

#include <c10/core/impl/PyInterpreterHooks.h>

#include <atomic>
#include <mutex>
#include <span>

#include "core/engine/compat/new_operators.h"

namespace graphstep {
namespace {

/// PyTorch 2.13 has no use for it, and 2.16 has.
constexpr c10::DispatchKey free_key = c10::DispatchKey::Fake;
/// Where that one is taken. This key is as low, and nothing but dispatch asks whether a thread includes it.
/// Its own kernels are still called for tensors that need them.
constexpr c10::DispatchKey shared_key = c10::DispatchKey::Conjugate;

c10::DispatchKey chosen_key = free_key;
std::atomic<OpHandler> op_handler = nullptr;

void on_free_key(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    op_handler.load()(handle, keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, free_key), stack);
}

bool is_conjugate(const c10::IValue& value) {
    if (value.isTensor()) {
        return value.toTensor().defined() && value.toTensor().is_conj();
    }
    return (value.isTensorList() || value.isOptionalTensorList()) &&
           std::ranges::any_of(value.toListRef(), is_conjugate);
}

/// A key's fallback cannot be replaced, so on the shared key each operator gets a kernel of its own.
class SharedKey {
public:
    static SharedKey& instance() {
        static auto* const shared = new SharedKey;
        return *shared;
    }

    void cover_new_operators() {
        if (operators_.has_any()) {
            operators_.for_each([this](const c10::OperatorHandle& handle) { cover(handle); });
        }
    }

    /// Null if the operator lets conjugate views through.
    const c10::SafeKernelFunction* displaced_kernel(const c10::OperatorHandle& handle) {
        const std::scoped_lock lock(mutex_);
        const std::optional<c10::SafeKernelFunction>& kernel = displaced_.at(handle.operator_name());
        return kernel ? &*kernel : nullptr;
    }

private:
    static void on_op(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
        instance().cover_new_operators();
        op_handler.load()(handle, keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, shared_key),
                          stack);
    }

    void cover(const c10::OperatorHandle& handle) {
        {
            const std::scoped_lock lock(mutex_);
            const auto [entry, is_new] = displaced_.try_emplace(handle.operator_name());
            if (!is_new) {
                return;
            }
            if (std::optional<c10::SafeKernelFunction> kernel = kernel_on_key(handle, shared_key)) {
                entry->second.emplace(std::move(*kernel));
            }
        }
        register_for_good(handle, shared_key,
                          c10::KernelFunction::makeFromBoxedFunction<&SharedKey::on_op>());
    }

    NewOperators operators_;
    std::mutex mutex_;
    std::unordered_map<c10::OperatorName, std::optional<c10::SafeKernelFunction>> displaced_;
};

}  // namespace

c10::DispatchKey interception_key() {
    return op_handler != nullptr                                                     ? chosen_key
           : c10::Dispatcher::singleton().hasBackendFallbackForDispatchKey(free_key) ? shared_key
                                                                                     : free_key;
}

// Nothing is ever unregistered: PyTorch's dispatcher may be destroyed first.
void install_interception(OpHandler handler) {
    c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
    if (op_handler == nullptr) {
        chosen_key = interception_key();
        op_handler = handler;
    }
    if (chosen_key == shared_key) {
        SharedKey::instance().cover_new_operators();
        return;
    }
    [[maybe_unused]] static const auto* const registration =
        new c10::RegistrationHandleRAII(dispatcher.registerFallback(
            free_key, c10::KernelFunction::makeFromBoxedFunction<&on_free_key>(), "graphstep"));
}

void pass_on(const c10::OperatorHandle& handle, c10::DispatchKeySet below, torch::jit::Stack* stack) {
    if (chosen_key == shared_key &&
        std::ranges::any_of(std::span(*stack).last(handle.schema().arguments().size()), is_conjugate)) {
        if (const c10::SafeKernelFunction* kernel = SharedKey::instance().displaced_kernel(handle)) {
            kernel->callBoxed(handle, below.add(shared_key), stack);
            return;
        }
    }
    handle.redispatchBoxed(below, stack);
}

bool hides_python_dispatch(c10::DispatchKeySet below) {
    // A functorch transform dispatches what it makes of the op afresh.
    return below.has(c10::DispatchKey::Python) && !below.has(c10::DispatchKey::FuncTorchDynamicLayerBackMode);
}

// This is PyTorch's own fallback for the Python key, except that our key stays in force.
bool pass_to_subclass(const c10::OperatorHandle& handle, c10::DispatchKeySet below,
                      torch::jit::Stack* stack) {
    using Keys = c10::DispatchKeySet;
    if (below.highestPriorityTypeId() != c10::DispatchKey::Python ||
        std::ranges::any_of(std::span(*stack).last(handle.schema().arguments().size()), is_conjugate)) {
        return false;
    }
    const Keys above_python = Keys(Keys::FULL) ^ (Keys(Keys::FULL_AFTER, c10::DispatchKey::Python) |
                                                  Keys(c10::DispatchKey::Python));
    const c10::impl::ExcludeDispatchKeyGuard excluded(
        above_python.remove(chosen_key).remove(c10::DispatchKey::DeferredInit));
    (*c10::impl::getGlobalPyInterpreter())->dispatch(handle, stack);
    return true;
}

Intercepting::Intercepting(bool on) {
    c10::impl::tls_set_dispatch_key_included(chosen_key, on);
}

void intercept_this_thread(bool on) {
    c10::impl::tls_set_dispatch_key_included(chosen_key, on);
}

bool is_intercepting() {
    // To hide, PyTorch excludes the free key and DeferredInit, but never the shared key.
    const c10::impl::LocalDispatchKeySet keys = c10::impl::tls_local_dispatch_key_set();
    return keys.included_.has(chosen_key) && !keys.excluded_.has(chosen_key) &&
           (chosen_key == free_key || !keys.excluded_.has(c10::DispatchKey::DeferredInit));
}

}  // namespace graphstep
