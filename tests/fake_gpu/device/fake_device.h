#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

#include "tests/fake_gpu/driver/fake_gpu.h"

// A "cuda" device for a PyTorch that has none. Its kernels are the CPU's, and its addresses cannot be
// dereferenced, so host code that reads a device tensor crashes as it would with a GPU.
namespace graphstep::fake {

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it throws only for a bad index
inline const c10::Device cuda_device(c10::kCUDA, 0);

FakeGpu& the_gpu();

/// Turns a `GpuError` into the exception that PyTorch would throw.
template <typename Action>
auto as_torch(const Action& action) {
    try {
        return action();
    } catch (const GpuError& error) {
        throw c10::AcceleratorError({__func__, __FILE__, __LINE__}, error.code,
                                    std::string("CUDA error: ") + error.what());
    }
}

/// As PyTorch's caching allocator: a freed block is handed out again at once, on the stream that it came from
/// and in the pool of the graph that was being captured.
c10::Allocator& device_allocator();
c10::Allocator& pinned_allocator();
bool is_pinned(const void* address);
/// Gives up the free blocks of a pool. Pool 0 is the one outside graphs.
void release_free_blocks(std::uint32_t pool);
/// Captured work does run, since only that tells the shapes of its results. These hide that it has.
void remember_memory();
void forget_captured_work(std::uint32_t pool);

/// As cuBLAS's: the current stream's is allocated on first use, and a kernel keeps its address.
const at::Tensor& current_workspace();
/// Of one stream or, given null, of all.
void free_workspaces(const Stream* stream);

void* host_address(std::uintptr_t device_address);
/// The same elements as a CPU tensor, which does not keep them allocated.
at::Tensor host_alias(const at::Tensor& tensor);
/// Throws the `GpuError` of an illegal address if the memory behind an alias has been given up.
void require_mapped(const at::Tensor& alias);

const at::Generator& default_device_generator();
at::Generator new_device_generator();
/// Advances the generator. The function gives the seed for a kernel, each time that the kernel runs.
std::function<std::uint64_t()> draw_seed(const at::Generator& generator);
/// As `CUDAGeneratorImpl`'s.
bool reset_rnn_state(const at::Generator& generator);
std::unique_ptr<CudaGraph> new_device_graph();

/// As torch.cuda.set_sync_debug_mode("error").
inline bool refuses_syncs = false;

void register_kernels();

}  // namespace graphstep::fake
