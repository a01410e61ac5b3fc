#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <span>
#include <vector>

#include "core/engine/values/device.h"
#include "core/trace/run.h"

namespace graphstep {

/// The contents of one of a run's storages. Copies share them; `own` ends the sharing.
struct Memory {
    c10::Storage bytes;
    /// Instead of `bytes`, for an opaque storage.
    at::Tensor whole;

    static Memory of(const at::Tensor& tensor);
    /// The same from the tensor's first element on.
    static Memory starting_at(const at::Tensor& tensor);
    static Memory allocate(std::int64_t size, c10::Device device = host_device);

    bool exists() const { return bytes || whole.defined(); }
    /// Identifies the memory for as long as it lives.
    const c10::intrusive_ptr_target* address() const;
    c10::Device device() const;
    /// For host memory only.
    std::span<char> span() const;
    at::Tensor as_bytes() const;
    std::int64_t size() const;
    Memory clone() const { return clone(device()); }
    Memory clone(c10::Device to) const;
    Memory pinned_clone() const;
    /// A copy on that device, or this memory itself if it is there already.
    Memory on(c10::Device where) const { return device() == where ? *this : clone(where); }
    /// The same address, without keeping it allocated.
    Memory borrowed() const;
    /// Copies as many bytes as both hold, in place, even if this memory is shared.
    void copy_from(const Memory& source) const;
    bool same_contents(const Memory& other) const;
    /// Clones the contents if anything else refers to them, so that they can be written.
    void own();
};

/// Whether a tensor's values cannot be addressed by offset, sizes and strides.
bool is_opaque(const at::Tensor& tensor);
bool has_opaque(std::span<const c10::IValue> values);

bool is_pinned(const at::Tensor& tensor);
bool is_uncoalesced(const at::Tensor& tensor);

/// A new tensor on `memory`. Throws `InputError` if it would reach outside.
at::Tensor view_of(const Memory& memory, const Tensor& tensor, c10::ScalarType dtype);
at::Tensor view_of(const Memory& memory, const Tensor& tensor);

/// Whether `value` has the dtype, offset, sizes and strides that `tensor` describes.
bool has_geometry(const at::Tensor& value, const Tensor& tensor, c10::ScalarType dtype);

/// Copies `source` into `destination`, which may repeat elements as an expanded tensor does.
void copy_values(const at::Tensor& destination, const at::Tensor& source);

at::Tensor clone_on_host(const at::Tensor& tensor);

/// The values that a replay of a run starts from.
struct RunState {
    /// By storage. Those that the run creates are empty.
    std::vector<Memory> memory;
    /// By entry of `Run::generators`.
    std::vector<at::Tensor> generators;
    /// By `ObjectRef::id`. One that a capture file cannot hold is None.
    std::vector<c10::IValue> objects;
};

}  // namespace graphstep
