#include "core/engine/values/device.h"

#include "core/gpu/errors.h"

namespace graphstep {
namespace {

std::function<Gpu&()> gpu_source;
Gpu* opened_gpu = nullptr;

}  // namespace

void set_gpu_source(std::function<Gpu&()> open) {
    gpu_source = std::move(open);
}

Gpu& require_gpu() {
    if (opened_gpu == nullptr) {
        opened_gpu = &gpu_source();
    }
    return *opened_gpu;
}

std::string& why_gpu_is_virtual() {
    static std::string reason;
    return reason;
}

Gpu* gpu_in_use() {
    return opened_gpu;
}

std::optional<GpuError> gpu_fault() {
    return opened_gpu != nullptr ? sticky_error(*opened_gpu) : std::nullopt;
}

}  // namespace graphstep
