#include "core/rules/program/byte_ranges.h"

#include <algorithm>

namespace graphstep {
namespace {

constexpr std::int64_t most_spans = 1 << 14;

/// A tensor's bytes as one contiguous piece that is repeated.
struct Repeated {
    struct Repeat {
        std::int64_t stride;
        std::int64_t count;
    };

    std::int64_t offset;
    std::int64_t piece;
    /// The largest stride is last.
    std::vector<Repeat> repeats;

    std::int64_t length() const {
        std::int64_t bytes = piece;
        for (const auto [stride, count] : repeats) {
            bytes += stride * (count - 1);
        }
        return bytes;
    }
    std::int64_t outer_stride() const { return repeats.empty() ? 0 : repeats.back().stride; }
    Repeat take_outer() {
        const Repeat outer = repeats.back();
        repeats.pop_back();
        return outer;
    }
};

/// Its piece is empty if the slices select nothing.
Repeated repeated_from(const ByteRange& range, std::span<const TensorSlice> slices) {
    Repeated bytes{range.offset, range.element_bytes > 0 ? range.element_bytes : range.bytes};
    for (std::size_t dim = 0; dim < range.sizes.size(); ++dim) {
        Span kept{0, range.sizes[dim]};
        for (const TensorSlice& slice : slices) {
            if (slice.dim == dim) {
                kept = {std::max(kept.begin, slice.indexes.begin), std::min(kept.end, slice.indexes.end)};
            }
        }
        if (kept.begin >= kept.end) {
            return {range.offset, 0};
        }
        if (range.sizes[dim] > 1 && range.strides[dim] > 0) {
            const std::int64_t stride = range.strides[dim] * range.element_bytes;
            bytes.offset += kept.begin * stride;
            if (kept.end - kept.begin > 1) {
                bytes.repeats.push_back({stride, kept.end - kept.begin});
            }
        }
    }
    std::ranges::sort(bytes.repeats, {}, &Repeated::Repeat::stride);
    auto inner = bytes.repeats.begin();
    for (; inner != bytes.repeats.end() && inner->stride <= bytes.piece; ++inner) {
        bytes.piece += inner->stride * (inner->count - 1);
    }
    bytes.repeats.erase(bytes.repeats.begin(), inner);
    return bytes;
}

/// True also once `steps` have run out.
bool share_a_byte(Repeated first, Repeated second, std::int64_t& steps) {
    if (!Span{first.offset, first.offset + first.length()}.overlaps(
            {second.offset, second.offset + second.length()})) {
        return false;
    }
    if (first.outer_stride() < second.outer_stride()) {
        std::swap(first, second);
    }
    if (first.repeats.empty() || --steps < 0) {
        return true;
    }
    auto [stride, count] = first.take_outer();
    if (second.outer_stride() == stride) {
        // Only the difference between their two indexes matters.
        const std::int64_t others = second.take_outer().count - 1;
        first.offset -= others * stride;
        count += others;
    }
    const std::int64_t start = first.offset;
    const std::int64_t end = std::min(count, (second.offset + second.length() - start) / stride + 1);
    for (std::int64_t index = std::max<std::int64_t>((second.offset - first.length() - start) / stride, 0);
         index < end; ++index) {
        first.offset = start + index * stride;
        --steps;
        if (steps < 0 || share_a_byte(first, second, steps)) {
            return true;
        }
    }
    return false;
}

bool visit_spans(const Repeated& bytes, std::size_t levels, std::int64_t offset, std::int64_t& steps,
                 const std::function<bool(Span)>& visit) {
    if (levels == 0) {
        return --steps >= 0 && visit({offset, offset + bytes.piece});
    }
    const auto [stride, count] = bytes.repeats[levels - 1];
    for (std::int64_t index = 0; index < count; ++index) {
        if (!visit_spans(bytes, levels - 1, offset + index * stride, steps, visit)) {
            return false;
        }
    }
    return true;
}

}  // namespace

bool overlap(const ByteRange& first, const ByteRange& second) {
    std::int64_t steps = 64 * most_spans;
    return span_of(first).overlaps(span_of(second)) &&
           share_a_byte(repeated_from(first, {}), repeated_from(second, {}), steps);
}

bool for_each_span(const ByteRange& range, std::span<const TensorSlice> slices,
                   const std::function<bool(Span)>& visit) {
    const Repeated bytes = repeated_from(range, slices);
    std::int64_t steps = most_spans;
    return bytes.piece == 0 || visit_spans(bytes, bytes.repeats.size(), bytes.offset, steps, visit);
}

void ByteSet::add(Span span) {
    if (span.begin >= span.end) {
        return;
    }
    auto next = spans_.upper_bound(span.begin);
    if (next != spans_.begin() && std::prev(next)->second >= span.begin) {
        span.begin = (--next)->first;
    }
    for (; next != spans_.end() && next->first <= span.end; next = spans_.erase(next)) {
        span.end = std::max(span.end, next->second);
    }
    spans_.emplace_hint(next, span.begin, span.end);
}

void ByteSet::add(const ByteRange& range, std::span<const TensorSlice> slices) {
    for_each_span(range, slices, [&](Span span) { return add(span), true; });
}

void ByteSet::add(const ByteSet& other) {
    for (const auto& [begin, end] : other.spans_) {
        add(Span{begin, end});
    }
}

void ByteSet::remove(Span span) {
    if (span.begin >= span.end) {
        return;
    }
    auto next = spans_.upper_bound(span.begin);
    if (next != spans_.begin() && std::prev(next)->second > span.begin) {
        --next;
    }
    while (next != spans_.end() && next->first < span.end) {
        const auto [begin, end] = *next;
        next = spans_.erase(next);
        if (begin < span.begin) {
            spans_.emplace_hint(next, begin, span.begin);
        }
        if (end > span.end) {
            spans_.emplace_hint(next, span.end, end);
        }
    }
}

void ByteSet::remove(const ByteRange& range, std::span<const TensorSlice> slices) {
    if (overlaps(span_of(range)) &&
        !for_each_span(range, slices, [&](Span span) { return remove(span), true; })) {
        remove(span_of(range));
    }
}

bool ByteSet::contains(Span span) const {
    const auto next = spans_.upper_bound(span.begin);
    return next != spans_.begin() && std::prev(next)->second >= span.end;
}

bool ByteSet::contains(const ByteRange& range, std::span<const TensorSlice> slices) const {
    return contains(span_of(range)) ||
           for_each_span(range, slices, [&](Span span) { return contains(span); });
}

bool ByteSet::overlaps(Span span) const {
    const auto next = spans_.lower_bound(span.end);
    return next != spans_.begin() && std::prev(next)->second > span.begin;
}

bool ByteSet::overlaps(const ByteSet& other) const {
    return std::ranges::any_of(
        spans_, [&](const auto& span) { return other.overlaps(Span{span.first, span.second}); });
}

std::vector<TensorSlice> ByteSet::slices_of(const ByteRange& range) const {
    std::vector<TensorSlice> slices;
    for (std::size_t dim = 0; dim < range.sizes.size() && overlaps(span_of(range)); ++dim) {
        // Halving finds long runs in few steps. A run is ruled out if it has none of these bytes at the
        // other dimensions' first indexes.
        std::vector<Span> pending{{0, range.sizes[dim]}};
        const std::int64_t stride = range.sizes[dim] > 1 ? range.strides[dim] * range.element_bytes : 0;
        for (std::int64_t steps = most_spans; stride > 0 && !pending.empty() && steps > 0; --steps) {
            const TensorSlice slice{dim, pending.back()};
            const auto [begin, end] = slice.indexes;
            pending.pop_back();
            if (!overlaps(Span{range.offset + begin * stride, range.offset + (end - 1) * stride + 1})) {
                continue;
            }
            if (!contains(range, {&slice, 1})) {
                if (end - begin > 1) {
                    pending.insert(pending.end(), {{(begin + end) / 2, end}, {begin, (begin + end) / 2}});
                }
            } else if (!slices.empty() && slices.back().dim == dim && slices.back().indexes.end == begin) {
                slices.back().indexes.end = end;
            } else {
                slices.push_back(slice);
            }
        }
    }
    return slices;
}

}  // namespace graphstep
