#include "core/debugger/geometry.h"
#include "tests/fuzz/targets/fuzz_target.h"

namespace graphstep {
namespace {

void check_slice_of(const Tensor& tensor, std::string_view text) {
    const std::vector<AxisSlice> slice = parse_slice(text, tensor.sizes);
    require_property(slice.size() == tensor.sizes.size(), "a slice has an entry for each axis");
    const std::int64_t elements = Tensor{.sizes = sliced_sizes(slice)}.element_count();
    require_property(elements >= 0 && elements <= tensor.element_count(),
                     "a slice is no larger than its tensor");
    if (elements == 0) {
        return;
    }
    const Tensor view = slice_of(tensor, slice);
    require_property(covers(tensor, view), "a slice lies inside its tensor");
    for (const std::int64_t place : {std::int64_t{0}, elements / 2, elements - 1}) {
        const std::vector<std::int64_t> index = index_in_tensor(slice, place);
        require_property(place_in_slice(slice, index) == place, "an element is found again in its slice");
        require_property(index_of(view, element_of(tensor, index)).has_value(),
                         "a slice's view holds its elements");
    }
}

void check_slice(std::string_view text) {
    static const std::vector<Tensor> tensors{{0, "float32", 0, {}, {}},
                                             {0, "float32", 3, {5}, {1}},
                                             {0, "float32", 0, {3, 0, 4}, {4, 4, 1}},
                                             {0, "float32", 0, {2, 3, 4, 5}, {60, 20, 5, 1}},
                                             {0, "float32", 0, {std::int64_t{1} << 49}, {1}}};
    bool fits_any = false;
    for (const Tensor& tensor : tensors) {
        fits_any |= unless_refused([&] { check_slice_of(tensor, text); });
    }
    if (!fits_any) {
        throw InputError("it is a slice of none of the tensors");
    }
}

}  // namespace

FuzzTarget slice_target() {
    return {
        "slice", check_slice, {"[0, ..., 2:-1:2]", "::-1", "None, 1, :2, -3:,", "4:0:-3", "[]"}, "... : , ["};
}

}  // namespace graphstep
