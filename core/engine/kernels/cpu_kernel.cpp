#include "core/engine/kernels/cpu_kernel.h"

#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/SparseCsrTensorUtils.h>

#include <cstring>

#include "core/base/clock.h"
#include "core/engine/kernels/device_checks.h"
#include "core/engine/kernels/result_layouts.h"
#include "core/engine/kernels/virtual_device.h"
#include "core/engine/values/each_tensor.h"
#include "core/engine/values/memory.h"

namespace graphstep {
namespace {

using Tensors = c10::SmallVector<at::Tensor, 4>;

/// From this size on, PyTorch's threads copy faster than one `memcpy`.
constexpr std::size_t parallel_copy_bytes = 256 << 10;

Tensors tensors_in(const c10::IValue& value) {
    Tensors tensors;
    each_tensor(value, [&](const at::Tensor& tensor) { tensors.push_back(tensor); });
    return tensors;
}

c10::Device cuda_device(int index) {
    return {c10::kCUDA, static_cast<c10::DeviceIndex>(index)};
}

/// Room on the device for a result.
at::Tensor empty_result(const at::Tensor& layout, int device) {
    return layout.is_non_overlapping_and_dense()
               ? empty_on_device(layout.sizes(), layout.strides(), layout.scalar_type(), device)
               : empty_on_device(layout.sizes(), layout.contiguous().strides(), layout.scalar_type(), device);
}

/// `target` is on the device, or is an alias of a tensor that is.
void store(const at::Tensor& target, const at::Tensor& value) {
    if (value.nbytes() < parallel_copy_bytes && target.strides() == value.strides() &&
        target.sizes() == value.sizes() && target.dtype() == value.dtype() && !value.is_conj() &&
        !value.is_neg() && value.is_non_overlapping_and_dense()) {
        std::memcpy(target.mutable_data_ptr(), value.const_data_ptr(), value.nbytes());
    } else {
        const OnHost on_host;
        (target.is_cuda() ? host_alias(target) : target).copy_(value);
    }
}

void take_layout(const at::Tensor& tensor, const at::Tensor& layout) {
    if (tensor.sizes() != layout.sizes() || tensor.strides() != layout.strides()) {
        const OnHost without_autograd;
        const std::size_t bytes =
            at::detail::computeStorageNbytes(layout.sizes(), layout.strides(), tensor.itemsize());
        tensor.resize_({static_cast<std::int64_t>(bytes / tensor.itemsize())});
        tensor.unsafeGetTensorImpl()->set_sizes_and_strides(layout.sizes(), layout.strides());
    }
}

/// Brings a written argument up to date, if the kernel has resized or replaced its alias.
void follow_alias(const at::Tensor& tensor, const at::Tensor& alias) {
    if (!tensor.is_cuda()) {
        return;
    }
    if (is_opaque(tensor)) {
        const OnHost without_autograd;
        if (tensor.layout() != c10::kStrided && !tensor.is_sparse()) {
            tensor.resize_as_sparse_(alias);
        }
        tensor.copy_(alias.to(tensor.device()));
        return;
    }
    const bool has_moved = alias.storage().data() != tensor.storage().data();
    take_layout(tensor, alias);
    if (has_moved && alias.numel() > 0) {
        store(tensor, alias);
    }
}

/// One call of one op.
class Launch {
public:
    Launch(const KernelSchema& schema, std::span<const c10::IValue> given, int device)
        : schema_(schema), given_(given), device_(device), stream_(gpu_.current_stream(device)) {}

    torch::jit::Stack run() {
        const device::LaunchMode mode = gpu_.driver.launch_mode(stream_);
        if (mode == device::LaunchMode::undone_later) {
            gpu_.driver.save_for_undo(stream_, argument_ranges(true));
        }
        return mode == device::LaunchMode::captured ? capture() : run_now();
    }

private:
    std::function<PhiloxState()> draw() const {
        if (schema_.generator_parameter == no_id) {
            return {};
        }
        const c10::IValue& passed = given_[schema_.generator_parameter];
        return gpu_.draw(passed.isGenerator() && passed.toGenerator().defined()
                             ? passed.toGenerator()
                             : at::globalContext().defaultGenerator(cuda_device(device_)));
    }

    std::vector<device::Bytes> argument_ranges(bool written) const {
        std::vector<device::Bytes> ranges;
        for (std::size_t position = 0; position < given_.size(); ++position) {
            each_tensor(given_[position], [&](const at::Tensor& tensor) {
                if (schema_.writes(position) != written || !tensor.is_cuda()) {
                    return;
                }
                if (!is_opaque(tensor)) {
                    ranges.push_back(bytes_of(tensor));
                } else if (tensor.is_sparse() || at::sparse_csr::is_sparse_compressed(tensor)) {
                    std::ranges::transform(sparse_parts(tensor), std::back_inserter(ranges), &bytes_of);
                }
            });
        }
        return ranges;
    }

    /// Calls `follow` with each written tensor, and its counterpart among `arguments`.
    void each_written(std::span<const c10::IValue> arguments,
                      void (*follow)(const at::Tensor&, const at::Tensor&)) const {
        for (std::size_t position = 0; position < given_.size(); ++position) {
            if (schema_.writes(position)) {
                const Tensors theirs = tensors_in(arguments[position]);
                const auto* next = theirs.begin();
                each_tensor(given_[position], [&](const at::Tensor& tensor) { follow(tensor, *next++); });
            }
        }
    }

    /// Puts the written arguments among the results, and in place of the others what `place` makes of them.
    template <typename Place>
    void place_results(std::span<c10::IValue> results, const Place& place) const {
        for (std::size_t index = 0; index < results.size(); ++index) {
            if (const int position = schema_.returned_arguments[index]; position != no_id) {
                results[index] = given_[position];
            } else if (static_cast<int>(index) != schema_.facts.host_result) {
                results[index] = map_tensors(results[index], place);
            }
        }
    }

    CudaNode describe(std::span<const c10::IValue> results) const {
        std::int64_t elements = 1;
        for (const c10::IValue& result : results) {
            each_tensor(result,
                        [&](const at::Tensor& tensor) { elements = std::max(elements, tensor.numel()); });
        }
        const std::string& name = schema_.info.description.name;
        if (name == "aten::zero_" && given_[0].toTensor().is_non_overlapping_and_dense()) {
            return {.kind = CudaNodeKind::fill,
                    .bytes = static_cast<std::int64_t>(given_[0].toTensor().nbytes())};
        }
        return kernel_node(name.substr(name.rfind(':') + 1), elements);
    }

    torch::jit::Stack run_now() {
        const std::int64_t began = gpu_.driver.activity.is_on() ? now_ns() : 0;
        HostCall call(schema_, given_, false);
        call.draw = draw();
        const bool is_remembered = schema_.shapes_tensors && !has_opaque(given_);
        const std::uint64_t signature = is_remembered ? signature_of(schema_, given_) : 0;
        torch::jit::Stack results;
        try {
            results = call.run();
        } catch (const GpuError& error) {
            if (error.code == cuda_error::device_assert) {
                TORCH_CHECK_INDEX(!raises_bad_values, error.what());
                // A GPU would tell of it at some later call. This one is the most helpful.
                gpu_.driver.fault(error.code, error.what());
                gpu_.driver.require_health();
            }
            throw;
        }
        if (is_remembered && !has_opaque(results)) {
            remember_layouts(signature, schema_, call, results);
        }
        each_written(call.arguments, &follow_alias);
        place_results(results, [&](const at::Tensor& value) {
            if (is_opaque(value)) {
                const OnHost without_autograd;
                return value.to(cuda_device(device_));
            }
            at::Tensor result = empty_result(value, device_);
            if (value.numel() > 0) {
                store(result, value);
            }
            return result;
        });
        if (began != 0) {
            gpu_.driver.note_finished(stream_, describe(results), began);
        }
        return results;
    }

    torch::jit::Stack capture() {
        for (std::size_t position = 0; position < given_.size(); ++position) {
            each_tensor(given_[position], [&](const at::Tensor& tensor) {
                if (tensor.is_nested() || tensor.is_quantized() ||
                    (is_opaque(tensor) && schema_.writes(position))) {
                    refuse_opaque_capture(schema_);
                }
            });
        }
        torch::jit::Stack results(schema_.returned_arguments.size());
        if (schema_.shapes_tensors) {
            const Layouts layouts = predict_layouts(schema_, given_);
            std::copy_n(layouts.begin(), results.size(), results.begin());
            each_written(std::span(layouts).subspan(results.size()), &take_layout);
        }
        place_results(results, [&](const at::Tensor& layout) { return empty_result(layout, device_); });

        device::Work work{describe(results), {}, argument_ranges(false), argument_ranges(true)};
        torch::jit::Stack targets(results.size());
        for (std::size_t index = 0; index < results.size(); ++index) {
            if (schema_.returned_arguments[index] == no_id) {
                targets[index] = map_tensors(results[index], [&](const at::Tensor& result) {
                    work.writes.push_back(bytes_of(result));
                    return host_alias(result);
                });
            }
        }
        HostCall call(schema_, given_, true);
        call.draw = draw();
        if (std::ranges::all_of(work.writes, &device::Bytes::empty) && !work.writes.empty()) {
            return results;
        }
        work.run = [call = std::move(call), targets = std::move(targets)] { deliver(call.run(), targets); };
        gpu_.driver.launch(stream_, std::move(work));
        return results;
    }

    /// A Meta kernel may give room to a result that the CPU's kernel leaves empty.
    static void deliver(const torch::jit::Stack& values, const torch::jit::Stack& targets) {
        for (std::size_t index = 0; index < targets.size(); ++index) {
            const Tensors computed = tensors_in(values[index]);
            const Tensors places = tensors_in(targets[index]);
            for (std::size_t part = 0; part < std::min(computed.size(), places.size()); ++part) {
                if (computed[part].numel() > 0) {
                    store(places[part], computed[part]);
                }
            }
        }
    }

    VirtualGpu& gpu_ = *virtual_gpu();
    const KernelSchema& schema_;
    std::span<const c10::IValue> given_;
    int device_;
    device::Stream& stream_;
};

}  // namespace

void run_cpu_kernel(const KernelSchema& schema, torch::jit::Stack& stack) {
    const std::span<const c10::IValue> given = std::span(stack).last(schema.info.parameters.size());
    const OperandDevices devices = find_devices(given);
    if ((devices.has_host_tensors || devices.on_other_device != nullptr) &&
        schema.info.description.name.starts_with("aten::_foreach_")) {
        // CUDA too falls back to one op for each tensor, and that is all that the CPU's kernel does.
        schema.handle.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
        return;
    }
    virtual_gpu()->require_no_skipped_kernel();
    check_and_wait(schema, given, devices);
    torch::jit::Stack results =
        with_torch_errors([&] { return Launch(schema, given, devices.device).run(); });
    torch::jit::drop(stack, given.size());
    std::ranges::move(results, std::back_inserter(stack));
}

}  // namespace graphstep
