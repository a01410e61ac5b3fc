#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/analysis/slice.h"
#include "core/trace/run.h"

// Where a tensor's elements lie in its storage.
namespace graphstep {

/// From the number of bits in the dtype's name.
std::int64_t element_bytes(const Tensor& tensor);

/// The bytes from a tensor's first element to the end of its last. A strided tensor skips some of them.
struct Extent {
    std::int64_t first = 0;
    std::int64_t end = 0;
};

Extent extent_of(const Tensor& tensor);
/// Whether the two may share an element. It errs towards yes for tensors that interleave.
bool may_overlap(const Tensor& left, const Tensor& right);
/// Whether writing all of `outer` is sure to write all of `inner`.
bool covers(const Tensor& outer, const Tensor& inner);

/// The elements that a slice takes, with every axis running forwards.
Tensor slice_of(Tensor tensor, std::span<const AxisSlice> slice);
/// One element of `tensor`, as a 0-dim view of the same storage.
Tensor element_of(const Tensor& tensor, std::span<const std::int64_t> index);
/// The index of an element of `view` that shares a byte with the 0-dim `element`, if there is one.
std::optional<std::vector<std::int64_t>> index_of(const Tensor& view, const Tensor& element);

}  // namespace graphstep
