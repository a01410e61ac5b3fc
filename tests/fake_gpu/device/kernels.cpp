#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "core/base/clock.h"
#include "core/base/scope_exit.h"
#include "core/gpu/errors.h"
#include "tests/fake_gpu/device/fake_device.h"

namespace graphstep::fake {
namespace {

constexpr std::int64_t block_threads = 128;
constexpr c10::DispatchKeySet cuda_keys(c10::DispatchKey::CUDA);

/// The CPU's kernels, with no recorder, autograd or autocast in the way.
struct OnHost {
    c10::impl::ForceDispatchKeyGuard keys{
        c10::default_included_set,
        c10::default_excluded_set | c10::autograd_dispatch_keyset_with_ADInplaceOrView};
    c10::AutoGradMode no_grad{false};
};

CudaNode kernel_named(const std::string& name, std::int64_t elements) {
    return {CudaNodeKind::kernel,
            "_ZN4fake" + std::to_string(name.size()) + name + "Ev",
            {(elements + block_threads - 1) / block_threads, 1, 1},
            {block_threads, 1, 1}};
}

c10::IValue map_tensors(const c10::IValue& value,
                        const std::function<at::Tensor(const at::Tensor&)>& convert) {
    if (value.isTensor() && value.toTensor().defined()) {
        return convert(value.toTensor());
    }
    if (!value.isList() || value.isIntList()) {
        return value;
    }
    c10::impl::GenericList list(value.toList().elementType());
    for (const c10::IValue& element : value.toListRef()) {
        list.push_back(map_tensors(element, convert));
    }
    return list;
}

std::vector<at::Tensor> tensors_in(const std::vector<c10::IValue>& values) {
    std::vector<at::Tensor> tensors;
    for (const c10::IValue& value : values) {
        map_tensors(value, [&](const at::Tensor& tensor) { return tensors.emplace_back(tensor); });
    }
    return tensors;
}

at::Tensor empty_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides,
                         std::optional<c10::ScalarType> dtype, std::optional<c10::Layout> /*layout*/,
                         std::optional<c10::Device> /*device*/, std::optional<bool> /*pinned*/) {
    return at::detail::empty_strided_generic(sizes, strides, &device_allocator(), cuda_keys,
                                             c10::dtype_or_default(dtype));
}

at::Tensor empty(c10::IntArrayRef sizes, std::optional<c10::ScalarType> dtype,
                 std::optional<c10::Layout> /*layout*/, std::optional<c10::Device> /*device*/,
                 std::optional<bool> /*pinned*/, std::optional<c10::MemoryFormat> format) {
    return at::detail::empty_generic(sizes, &device_allocator(), cuda_keys, c10::dtype_or_default(dtype),
                                     format);
}

const at::Tensor& resize(const at::Tensor& self, c10::IntArrayRef sizes,
                         std::optional<c10::MemoryFormat> format) {
    if (self.sizes() != sizes) {
        self.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
    }
    if (const std::size_t bytes = (self.storage_offset() + self.numel()) * self.element_size();
        bytes > self.storage().nbytes()) {
        c10::DataPtr larger = device_allocator().allocate(bytes);
        device_allocator().copy_data(larger.get(), self.storage().data(), self.storage().nbytes());
        self.storage().set_data_ptr_noswap(std::move(larger));
        self.storage().set_nbytes(bytes);
    }
    if (format) {
        self.unsafeGetTensorImpl()->empty_tensor_restride(*format);
    }
    return self;  // NOLINT(bugprone-return-const-ref-from-parameter): the schema demands it
}

void wait_for_device() {
    TORCH_CHECK(!refuses_syncs, "called a synchronizing CUDA operation");
    as_torch([] { the_gpu().driver.synchronize(*the_gpu().current()); });
}

/// Runs now even under capture; see `remember_memory`.
void launch_now(CudaNode description, std::function<void()> run) {
    as_torch([&] {
        the_gpu().driver.require_launchable(*the_gpu().current());
        const std::int64_t began = now_ns();
        run();
        the_gpu().driver.submit(*the_gpu().current(), {std::move(description), std::move(run)}, began);
    });
}

at::Tensor& copy(at::Tensor& self, const at::Tensor& source, bool non_blocking) {
    if (self.numel() == 0) {
        return self;
    }
    const bool crosses = self.is_cuda() != source.is_cuda();
    if (crosses) {
        TORCH_CHECK(
            !the_gpu().current()->capture || is_pinned((self.is_cuda() ? source : self).const_data_ptr()),
            "Cannot copy between CPU and CUDA tensors during CUDA graph capture unless the CPU tensor is "
            "pinned.");
        if (!non_blocking) {
            wait_for_device();
        }
    }
    const bool plain = crosses || (self.is_contiguous() && source.is_contiguous() &&
                                   self.dtype() == source.dtype() && self.sizes() == source.sizes());
    launch_now(
        plain ? CudaNode{.kind = CudaNodeKind::copy,
                         .name = !crosses         ? "on device"
                                 : self.is_cuda() ? "to device"
                                                  : "to host",
                         .bytes = static_cast<std::int64_t>(self.nbytes())}
              : kernel_named("copy", self.numel()),
        [to = self.is_cuda() ? host_alias(self) : self, from = source.is_cuda() ? host_alias(source) : source,
         to_device = self.is_cuda(), from_device = source.is_cuda()] {
            const OnHost on_host;
            require_mapped(to_device ? to : from);
            require_mapped(from_device ? from : to);
            to.copy_(from);
        });
    return self;
}

at::Tensor& zero(at::Tensor& self) {
    if (self.numel() > 0) {
        launch_now({.kind = CudaNodeKind::fill, .bytes = static_cast<std::int64_t>(self.nbytes())},
                   [alias = host_alias(self)] {
                       const OnHost on_host;
                       require_mapped(alias);
                       alias.zero_();
                   });
    }
    return self;
}

bool is_among(const c10::OperatorHandle& op, std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, op.schema().name()) > 0;
}

/// Whether CUDA's kernel adds with atomics, in an order that changes from run to run.
bool uses_atomics(const c10::OperatorHandle& op) {
    return is_among(op, {"aten::upsample_bilinear2d_backward", "aten::index_add", "aten::scatter_add"}) ||
           (is_among(op, {"aten::convolution_backward"}) && !at::globalContext().deterministicCuDNN());
}

void disturb_last_bits(const at::Tensor& values) {
    static const at::Generator order = at::detail::createCPUGenerator(std::random_device()());
    if (values.is_floating_point()) {
        const at::Tensor changes = values.clone().bernoulli_(0.25, order).ne(0).logical_and(values.ne(0));
        values.copy_(values.nextafter(values.mul(2)).where(changes, values));
    }
}

/// One op with its addresses and numbers frozen, as a kernel has them.
struct Kernel {
    c10::OperatorHandle op;
    std::vector<c10::IValue> arguments;
    std::vector<at::Tensor> aliases;
    std::function<std::uint64_t()> seed;
    /// For each tensor that the op returns, where it goes; undefined if the op writes it in place.
    std::vector<at::Tensor> targets;

    std::vector<c10::IValue> compute() const {
        const OnHost on_host;
        std::ranges::for_each(aliases, require_mapped);
        at::Generator generator = at::detail::getDefaultCPUGenerator();
        const at::Tensor state = seed ? generator.get_state() : at::Tensor();
        const ScopeExit put_back([&] { seed ? generator.set_state(state) : void(); });
        if (seed) {
            generator.set_current_seed(seed());
        }
        std::vector<c10::IValue> stack = arguments;
        try {
            op.callBoxed(stack);
        } catch (const c10::Error& error) {
            // What the CPU finds in an index's values, a GPU finds in a kernel.
            const std::string& text = error.msg();
            if (text.find("out of bounds") != std::string::npos ||
                text.find("index out of range") != std::string::npos) {
                the_gpu().driver.fault(cuda_error::device_assert);
                Driver::fail(cuda_error::device_assert);
            }
            throw;
        }
        if (uses_atomics(op)) {
            std::ranges::for_each(tensors_in(stack), disturb_last_bits);
        }
        return stack;
    }

    void deliver(const std::vector<c10::IValue>& results) const {
        const OnHost on_host;
        const std::vector<at::Tensor> values = tensors_in(results);
        for (std::size_t index = 0; index < values.size(); ++index) {
            if (targets[index].defined()) {
                require_mapped(targets[index]);
                targets[index].copy_(values[index]);
            }
        }
    }
};

Kernel freeze(const c10::OperatorHandle& op, const std::vector<c10::IValue>& given) {
    Kernel kernel{op};
    at::Generator generator = default_device_generator();
    for (std::size_t index = 0; index < given.size(); ++index) {
        const c10::Argument& parameter = op.schema().arguments()[index];
        generator = given[index].isGenerator() ? given[index].toGenerator() : generator;
        kernel.arguments.push_back(
            given[index].isGenerator() ? c10::IValue()
            : given[index].isDevice()
                ? c10::IValue(c10::Device(c10::kCPU))
                : map_tensors(given[index], [&](const at::Tensor& tensor) {
                      const OnHost on_host;
                      if (tensor.is_cuda() && parameter.is_out() && tensor.numel() == 0) {
                          return at::Tensor(at::detail::empty_cpu({0}, tensor.scalar_type()));
                      }
                      if (tensor.is_cuda()) {
                          return kernel.aliases.emplace_back(host_alias(tensor));
                      }
                      TORCH_CHECK(tensor.dim() == 0 || parameter.name() == "indices",
                                  "Expected all tensors to be on the same device, but found at least two "
                                  "devices, cuda:0 and cpu!");
                      return tensor.unsafeGetTensorImpl()->is_wrapped_number() ? tensor : tensor.clone();
                  }));
    }
    if (op.hasTag(at::Tag::nondeterministic_seeded)) {
        kernel.seed = draw_seed(generator);
    }
    if (is_among(op, {"aten::mm", "aten::addmm", "aten::bmm"})) {
        kernel.aliases.push_back(host_alias(current_workspace()));
    }
    return kernel;
}

/// The argument that a result is, if the op returns one that it has written.
const c10::IValue* written_argument(const c10::FunctionSchema& schema, std::size_t result,
                                    const std::vector<c10::IValue>& given) {
    const c10::AliasInfo* alias = schema.returns()[result].alias_info();
    for (std::size_t index = 0; alias != nullptr && index < given.size(); ++index) {
        if (const c10::AliasInfo* other = schema.arguments()[index].alias_info();
            other != nullptr && other->beforeSets() == alias->beforeSets()) {
            return &given[index];
        }
    }
    return nullptr;
}

bool waits_for_device(const c10::OperatorHandle& op, const std::vector<c10::IValue>& given) {
    if (op.schema().name() == "aten::index" || op.schema().name() == "aten::_index_put_impl_") {
        return std::ranges::any_of(tensors_in({given[1]}), [](const at::Tensor& index) {
            return index.is_cpu() || index.scalar_type() == c10::kBool;
        });
    }
    const bool told_size = op.schema().name() == "aten::repeat_interleave" && !given.back().isNone();
    return (op.hasTag(at::Tag::dynamic_output_shape) && !told_size) ||
           op.hasTag(at::Tag::data_dependent_output);
}

void run_on_device(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
    const c10::FunctionSchema& schema = op.schema();
    const bool is_view = std::ranges::any_of(schema.returns(), [](const c10::Argument& result) {
        return result.alias_info() != nullptr && !result.alias_info()->isWrite();
    });
    if (is_view || schema.name() == "aten::set_" || schema.name() == "aten::is_set_to") {
        op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
        return;
    }
    const std::vector<c10::IValue> given = torch::jit::pop(*stack, schema.arguments().size());
    Driver& driver = the_gpu().driver;
    waits_for_device(op, given) ? wait_for_device()
                                : as_torch([&] { driver.require_launchable(*the_gpu().current()); });
    const std::int64_t began = now_ns();
    Kernel kernel = freeze(op, given);
    const std::vector<c10::IValue> results = as_torch([&] { return kernel.compute(); });
    std::int64_t elements = 1;
    for (std::size_t index = 0; index < results.size(); ++index) {
        const c10::IValue* written = written_argument(schema, index, given);
        stack->push_back(map_tensors(results[index], [&](const at::Tensor& value) {
            const bool in_place = written != nullptr && written->toTensor().numel() > 0;
            at::Tensor result =
                written != nullptr ? resize(written->toTensor(), value.sizes(), {})
                : value.is_non_overlapping_and_dense()
                    ? empty_strided(value.sizes(), value.strides(), value.scalar_type(), {}, {}, {})
                    : empty(value.sizes(), value.scalar_type(), {}, {}, {}, {});
            kernel.targets.push_back(in_place ? at::Tensor() : host_alias(result));
            elements = std::max(elements, value.numel());
            return result;
        }));
    }
    kernel.deliver(results);
    driver.submit(*the_gpu().current(),
                  {kernel_named(schema.name().substr(schema.name().rfind(':') + 1), elements),
                   [kernel] { kernel.deliver(kernel.compute()); }},
                  began);
}

}  // namespace

void register_kernels() {
    // Never unregistered: PyTorch's dispatcher may be destroyed first.
    static auto* const anything =
        new torch::Library(torch::Library::IMPL, "_", c10::DispatchKey::CUDA, __FILE__, __LINE__);
    static auto* const aten =
        new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CUDA, __FILE__, __LINE__);
    anything->fallback(torch::CppFunction::makeFromBoxedFunction<&run_on_device>());
    aten->impl("empty.memory_format", TORCH_FN(empty));
    aten->impl("empty_strided", TORCH_FN(empty_strided));
    aten->impl("resize_", TORCH_FN(resize));
    aten->impl("copy_", TORCH_FN(copy));
    aten->impl("zero_", TORCH_FN(zero));
    // Their generic versions would choose kernels that only CUDA has.
    for (const char* name :
         {"convolution", "convolution_backward", "native_layer_norm", "native_group_norm", "index.Tensor"}) {
        aten->impl(name, torch::CppFunction::makeFromBoxedFunction<&run_on_device>());
    }
}

}  // namespace graphstep::fake
