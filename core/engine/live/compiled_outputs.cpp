#include "core/engine/live/compiled_outputs.h"

#include <atomic>
#include <mutex>

#include "core/engine/values/each_tensor.h"

namespace graphstep {
namespace {

struct CompiledOutput {
    enum class State { valid, given_up, overwritten };
    /// They keep the addresses that the table goes by from being reused.
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;
    c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> tensor;
    int device;
    CompiledOutputUse use;
    State state = State::valid;
};

struct CompiledOutputs {
    std::mutex mutex;
    /// By storage, and again by tensor, since PyTorch takes the storage from one on which it will raise.
    std::unordered_map<const void*, CompiledOutput> by_address;
    std::atomic<bool> has_given_up = false;
    /// The last one that PyTorch would raise on, even if it is gone.
    std::optional<CompiledOutputUse> last_raising;
    bool has_logged_raising = false;
};

/// Other threads may run ops while the process exits.
CompiledOutputs& compiled_outputs() {
    static auto* const outputs = new CompiledOutputs;
    return *outputs;
}

/// `storage()` would raise for an overwritten output.
const c10::Storage& storage_of_output(const at::Tensor& tensor) {
    return tensor.unsafeGetTensorImpl()->unsafe_storage();
}

}  // namespace

void add_compiled_outputs(const std::vector<at::Tensor>& outputs, const CompiledOutputUse& run) {
    const std::scoped_lock lock(compiled_outputs().mutex);
    for (const at::Tensor& output : outputs) {
        const c10::Storage& storage = storage_of_output(output);
        const CompiledOutput entry{storage.getWeakStorageImpl(),
                                   decltype(CompiledOutput::tensor)(output.getIntrusivePtr()),
                                   output.get_device(), run};
        compiled_outputs().by_address.try_emplace(storage.unsafeGetStorageImpl(), entry);
        compiled_outputs().by_address.try_emplace(output.unsafeGetTensorImpl(), entry);
    }
}

void end_compiled_step(int device, StackId stack, bool raises) {
    CompiledOutputs& all = compiled_outputs();
    const std::scoped_lock lock(all.mutex);
    std::erase_if(all.by_address, [](const auto& entry) {
        return entry.second.storage.expired() && entry.second.tensor.expired();
    });
    for (auto& [address, output] : all.by_address) {
        if (output.device == device && output.state == CompiledOutput::State::valid) {
            output.state = raises ? CompiledOutput::State::overwritten : CompiledOutput::State::given_up;
            output.use.overwritten_at = stack;
            output.use.raises = raises;
            all.has_given_up = true;
            all.last_raising = raises ? output.use : all.last_raising;
        }
    }
}

void overwrite_compiled_outputs(int device) {
    CompiledOutputs& all = compiled_outputs();
    const std::scoped_lock lock(all.mutex);
    for (auto& [address, output] : all.by_address) {
        if (output.device == device && output.state == CompiledOutput::State::given_up) {
            output.state = CompiledOutput::State::overwritten;
        }
    }
}

void note_use_of_compiled_outputs(ProcessLog& log, std::span<const c10::IValue> arguments, OutputUse how,
                                  bool is_backward) {
    CompiledOutputs& all = compiled_outputs();
    for (std::size_t position = 0; all.has_given_up && position < arguments.size(); ++position) {
        each_tensor(arguments[position], [&](const at::Tensor& tensor) {
            std::unique_lock lock(all.mutex);
            const auto found = all.by_address.find(
                storage_of_output(tensor)
                    ? static_cast<const void*>(storage_of_output(tensor).unsafeGetStorageImpl())
                    : tensor.unsafeGetTensorImpl());
            if (found == all.by_address.end() ||
                found->second.state < (how == OutputUse::in_place ? CompiledOutput::State::given_up
                                                                  : CompiledOutput::State::overwritten) ||
                (how == OutputUse::view && !found->second.use.raises)) {
                return;
            }
            CompiledOutputUse use = all.by_address.extract(found).mapped().use;
            use.is_saved = is_backward && !use.is_gradient;
            all.has_logged_raising |= use.raises;
            lock.unlock();
            log.append(use);
        });
    }
}

bool explain_overwritten_output(ProcessLog& log, StackId stack) {
    CompiledOutputs& all = compiled_outputs();
    std::unique_lock lock(all.mutex);
    const std::optional<CompiledOutputUse> use = all.last_raising;
    if (use && !std::exchange(all.has_logged_raising, true)) {
        lock.unlock();
        log.append(*use, stack);
    }
    return use.has_value();
}

}  // namespace graphstep
