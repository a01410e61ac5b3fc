#include "core/engine/record/kernel_table.h"

#include <mutex>

namespace graphstep {
namespace {

struct KernelTable {
    std::mutex mutex;
    std::unordered_map<c10::OperatorName, const Operator*> kernels;
};

KernelTable& kernel_table() {
    static auto* const table = new KernelTable;
    return *table;
}

}  // namespace

void add_kernel(const c10::OperatorName& name, const Operator& called) {
    const std::scoped_lock lock(kernel_table().mutex);
    kernel_table().kernels[name] = &called;
}

const Operator* kernel_behind(const c10::OperatorHandle& handle) {
    if (!handle.operator_name().name.starts_with(kernel_namespace)) {
        return nullptr;
    }
    const std::scoped_lock lock(kernel_table().mutex);
    const auto found = kernel_table().kernels.find(handle.operator_name());
    return found != kernel_table().kernels.end() ? found->second : nullptr;
}

}  // namespace graphstep
