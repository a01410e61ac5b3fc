#pragma once

#include <algorithm>
#include <functional>
#include <map>

#include "core/log/event.h"

// Which bytes of an allocation a tensor has, and sets of such bytes.
namespace graphstep {

/// From `begin` up to, but without, `end`.
struct Span {
    std::int64_t begin = 0;
    std::int64_t end = 0;

    bool overlaps(Span other) const { return begin < other.end && other.begin < end; }
    bool covers(Span other) const { return begin <= other.begin && other.end <= end; }
    bool operator==(const Span&) const = default;
};

inline Span span_of(const ByteRange& range) {
    return {range.offset, range.offset + range.bytes};
}

inline bool has_allocation(std::span<const ByteRange> ranges, AllocationId allocation) {
    return std::ranges::count(ranges, allocation, &ByteRange::allocation) > 0;
}

/// Whether they share a byte, if they are of one allocation. Two sets of a matrix's columns may not.
bool overlap(const ByteRange& first, const ByteRange& second);

/// Some indexes of one dimension of a tensor, with all those of the others.
struct TensorSlice {
    std::size_t dim = 0;
    Span indexes;
};

/// Calls `visit` for each contiguous piece of what the slices have in common, until it returns false.
/// Returns whether all were visited, which they are not if there are very many.
bool for_each_span(const ByteRange& range, std::span<const TensorSlice> slices,
                   const std::function<bool(Span)>& visit);

/// A set of bytes that may leave some out, but never has one too many.
class ByteSet {
public:
    bool empty() const { return spans_.empty(); }
    void add(Span span);
    void add(const ByteRange& range, std::span<const TensorSlice> slices = {});
    void add(const ByteSet& other);
    void remove(Span span);
    void remove(const ByteRange& range, std::span<const TensorSlice> slices = {});
    bool contains(Span span) const;
    bool contains(const ByteRange& range, std::span<const TensorSlice> slices = {}) const;
    bool overlaps(Span span) const;
    bool overlaps(const ByteSet& other) const;
    /// The slices of the tensor, in any of its dimensions, that it holds whole.
    std::vector<TensorSlice> slices_of(const ByteRange& range) const;
    bool operator==(const ByteSet&) const = default;

private:
    /// Ends by beginnings. No two touch.
    std::map<std::int64_t, std::int64_t> spans_;
};

}  // namespace graphstep
