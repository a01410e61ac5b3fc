#include "core/engine/compat/new_operators.h"

#include <list>

#include "core/engine/compat/ignoring_warnings.h"

namespace graphstep {

/// It is called with the dispatcher's lock held, and before an operator has its kernels, so it only takes
/// note.
struct NewOperators::Listener : c10::OpRegistrationListener {
    explicit Listener(NewOperators& operators) : owner(operators) {}

    void onOperatorRegistered(const c10::OperatorHandle& handle) override {
        const std::scoped_lock lock(owner.mutex_);
        owner.names_.push_back(handle.operator_name());
        owner.has_any_ = true;
    }
    void onOperatorDeregistered(const c10::OperatorHandle& /*handle*/) override {}

    NewOperators& owner;
};

// A new listener is first told of all the operators that there are.
NewOperators::NewOperators()
    : listening_(c10::Dispatcher::singleton().addRegistrationListener(std::make_unique<Listener>(*this))) {}

void NewOperators::for_each(const std::function<void(const c10::OperatorHandle&)>& visit) {
    if (!has_any_) {
        return;
    }
    const std::scoped_lock one_at_a_time(visiting_);
    std::vector<c10::OperatorName> names;
    {
        const std::scoped_lock lock(mutex_);
        names.swap(names_);
        has_any_ = false;
    }
    const IgnoringWarnings quiet;
    for (const c10::OperatorName& name : names) {
        if (const std::optional<c10::OperatorHandle> handle = c10::Dispatcher::singleton().findSchema(name)) {
            visit(*handle);
        }
    }
}

std::optional<c10::SafeKernelFunction> kernel_on_key(const c10::OperatorHandle& handle,
                                                     c10::DispatchKey key) {
    // Without a kernel of its own an operator gets the key's fallback, and BackendSelect's falls through.
    const bool falls_through = handle.hasKernelForDispatchKey(key) ? handle.isKernelFallthroughKernel(key)
                                                                   : key == c10::DispatchKey::BackendSelect;
    return falls_through ? std::nullopt : std::optional(handle.getComputedKernelForDispatchKey(key));
}

void register_for_good(const c10::OperatorHandle& handle, c10::DispatchKey key, c10::KernelFunction kernel) {
    static std::mutex mutex;
    static auto* const registrations = new std::list<c10::RegistrationHandleRAII>;
    c10::RegistrationHandleRAII registration = c10::Dispatcher::singleton().registerImpl(
        handle.operator_name(), key, std::move(kernel), std::nullopt, nullptr, "graphstep");
    const std::scoped_lock lock(mutex);
    registrations->push_back(std::move(registration));
}

}  // namespace graphstep
