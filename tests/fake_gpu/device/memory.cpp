#include <ATen/EmptyTensor.h>

#include <cstring>
#include <map>

#include "core/gpu/errors.h"
#include "tests/fake_gpu/device/fake_device.h"

namespace graphstep::fake {
namespace {

/// Makes an address one that no processor accepts.
constexpr std::uintptr_t device_bit = std::uintptr_t{1} << 55;
constexpr std::size_t granule = 512;
/// As floats, NaN.
constexpr char garbage = -1;

struct Block {
    std::size_t size;
    std::uint32_t pool;
    std::uint32_t stream;
    std::vector<char> remembered;
};

struct Heap {
    std::map<char*, Block> blocks;
    std::multimap<std::tuple<std::uint32_t, std::uint32_t, std::size_t>, char*> free;
    std::map<const char*, std::size_t> pinned;
    /// A loader's thread pins while the others work.
    std::mutex pinned_mutex;
    std::map<const Stream*, at::Tensor> workspaces;
};

Heap& heap() {
    static auto* const instance = new Heap;
    return *instance;
}

void* flip(const void* address) {
    return address == nullptr ? nullptr : host_address(reinterpret_cast<std::uintptr_t>(address));
}

void free_block(void* address) {
    const Block& block = heap().blocks.at(static_cast<char*>(address));
    heap().free.emplace(std::tuple(block.pool, block.stream, block.size), static_cast<char*>(address));
}

struct DeviceAllocator : c10::Allocator {
    c10::DataPtr allocate(std::size_t bytes) override {
        if (bytes == 0) {
            return {nullptr, cuda_device};
        }
        const Stream& stream = *the_gpu().current();
        const Block wanted{(bytes + granule - 1) / granule * granule,
                           stream.capture ? stream.capture->graph->id : 0, stream.number};
        char* address = nullptr;
        if (const auto cached = heap().free.find({wanted.pool, wanted.stream, wanted.size});
            cached != heap().free.end()) {
            address = heap().free.extract(cached).mapped();
        } else {
            address = static_cast<char*>(std::aligned_alloc(granule, wanted.size));
            std::memset(address, garbage, wanted.size);
            heap().blocks.emplace(address, wanted);
        }
        return {flip(address), address, &free_block, cuda_device};
    }
    void copy_data(void* to, const void* from, std::size_t bytes) const override {
        std::memcpy(flip(to), flip(from), bytes);
    }
};

struct PinnedAllocator : c10::Allocator {
    // Never freed, since a graph may go on using it.
    c10::DataPtr allocate(std::size_t bytes) override {
        if (!the_gpu().current()->capture) {
            as_torch([] { the_gpu().driver.require_safe_call(); });
        }
        const std::scoped_lock lock(heap().pinned_mutex);
        void* address = std::aligned_alloc(granule, (bytes / granule + 1) * granule);
        heap().pinned.emplace(static_cast<char*>(address), bytes);
        return {address, c10::Device(c10::kCPU)};
    }
    void copy_data(void* to, const void* from, std::size_t bytes) const override {
        std::memcpy(to, from, bytes);
    }
};

}  // namespace

c10::Allocator& device_allocator() {
    static DeviceAllocator allocator;
    return allocator;
}

c10::Allocator& pinned_allocator() {
    static PinnedAllocator allocator;
    return allocator;
}

bool is_pinned(const void* address) {
    const std::scoped_lock lock(heap().pinned_mutex);
    const auto after = heap().pinned.upper_bound(static_cast<const char*>(address));
    return after != heap().pinned.begin() && address < std::prev(after)->first + std::prev(after)->second;
}

void release_free_blocks(std::uint32_t pool) {
    std::erase_if(heap().free, [&](const auto& entry) {
        if (std::get<0>(entry.first) != pool) {
            return false;
        }
        heap().blocks.erase(entry.second);
        std::free(entry.second);
        return true;
    });
}

void remember_memory() {
    for (auto& [address, block] : heap().blocks) {
        block.remembered.assign(address, address + block.size);
    }
}

void forget_captured_work(std::uint32_t pool) {
    for (auto& [address, block] : heap().blocks) {
        if (block.pool == pool) {
            std::memset(address, garbage, block.size);
        }
        std::ranges::copy(std::exchange(block.remembered, {}), address);
    }
}

const at::Tensor& current_workspace() {
    // A size that no test's tensor has.
    constexpr std::int64_t bytes = 37 * granule;
    at::Tensor& workspace = heap().workspaces[the_gpu().current()];
    if (!workspace.defined()) {
        workspace = at::detail::empty_generic({bytes}, &device_allocator(),
                                              c10::DispatchKeySet(c10::DispatchKey::CUDA), c10::kByte, {});
    }
    return workspace;
}

void free_workspaces(const Stream* stream) {
    std::erase_if(heap().workspaces,
                  [&](const auto& entry) { return stream == nullptr || entry.first == stream; });
}

void* host_address(std::uintptr_t device_address) {
    return reinterpret_cast<void*>(device_address ^ device_bit);  // NOLINT(performance-no-int-to-ptr)
}

at::Tensor host_alias(const at::Tensor& tensor) {
    const c10::Storage& storage = tensor.storage();
    auto alias = at::detail::make_tensor<c10::TensorImpl>(
        c10::Storage(c10::Storage::use_byte_size_t(), storage.nbytes(),
                     c10::DataPtr(flip(storage.data()), c10::Device(c10::kCPU))),
        c10::DispatchKeySet(c10::DispatchKey::CPU), tensor.dtype());
    alias.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                       tensor.storage_offset());
    alias._set_conj(tensor.is_conj());
    alias._set_neg(tensor.is_neg());
    return alias;
}

void require_mapped(const at::Tensor& alias) {
    if (alias.numel() > 0 && !heap().blocks.contains(static_cast<char*>(alias.storage().mutable_data()))) {
        Driver::fail(cuda_error::illegal_address);
    }
}

}  // namespace graphstep::fake
