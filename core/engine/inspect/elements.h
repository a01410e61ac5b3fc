#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <span>

namespace graphstep {

/// False for a tensor on the meta device, and for packed dtypes that PyTorch itself cannot convert.
bool has_numbers(const at::Tensor& tensor);

/// A slice of a tensor of any dtype and strides, read in C order where it lies, so that looking at a large
/// tensor takes no memory. From a GPU, the host fetches a block at a time.
class Elements {
public:
    /// The `axes` of the whole tensor are taken in that order, if there are any. Throws `InputError` if they
    /// or the slice do not fit.
    Elements(const at::Tensor& tensor, std::string_view slice, std::span<const int> axes = {});

    /// The same memory, except that the axes that the slice reverses run forwards.
    const at::Tensor& view() const { return view_; }
    /// Takes a tensor of the view's shape from the slice's order to the view's, or back.
    at::Tensor reordered(const at::Tensor& values) const;

    /// `Wide` is `double`, `long double` or `std::complex<double>`. Real types get a complex value's
    /// magnitude.
    template <typename Wide>
    void read(std::int64_t first, std::span<Wide> values) const;
    std::string text(std::int64_t element) const;

    /// Consecutive elements as a tensor with one axis, on their own device.
    struct Block {
        std::int64_t first = 0;
        at::Tensor values;
    };
    /// Has at most `most` elements. Slices of one shape are cut into the same blocks.
    Block block_around(std::int64_t element, std::int64_t most) const;

private:
    template <typename Wide>
    void read_from_gpu(std::int64_t first, std::span<Wide> values) const;

    struct Axis {
        std::int64_t size = 1;
        std::int64_t stride = 0;
    };

    at::Tensor view_;
    std::vector<std::int64_t> reversed_;
    /// Innermost first, joined where they run on. A stride may be negative.
    std::vector<Axis> axes_;
    std::int64_t first_offset_ = 0;
    /// The block that was last fetched, and where it begins.
    mutable std::shared_ptr<const Elements> fetched_;
    mutable std::int64_t fetched_first_ = 0;
};

/// What a pane of the inspector shows: elements, or their difference from a reference's.
class Values {
public:
    /// Both have the same shape.
    explicit Values(Elements elements, std::optional<Elements> reference = {})
        : elements_(std::move(elements)), reference_(std::move(reference)) {}

    std::vector<std::int64_t> sizes() const { return elements_.view().sizes().vec(); }
    std::int64_t count() const { return elements_.view().numel(); }
    bool whole() const;
    /// A quick test that may miss: a difference of 0 throughout.
    bool surely_zero() const;

    void read(std::int64_t first, std::span<double> values) const;
    std::string text(std::int64_t element) const;
    at::Tensor tensor() const;

    bool on_gpu() const { return elements_.view().is_cuda(); }
    /// What `read` gives from `first` on, as a float64 tensor on the device. `first` is 0 or the end of a
    /// block.
    at::Tensor block(std::int64_t first) const;

private:
    template <typename Wide>
    void read_difference(std::int64_t first, std::span<double> values) const;

    Elements elements_;
    std::optional<Elements> reference_;
};

}  // namespace graphstep
