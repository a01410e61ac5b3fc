#pragma once

#include <ostream>
#include <string_view>

#include "core/arrays/array.h"

// NumPy's .npy format, versions 1 to 3.
namespace graphstep {

/// An array as the file has it, which may not yet be in the order that `Array` promises.
struct NpyArray {
    Array array;
    /// The first axis varies fastest.
    bool fortran_order = false;
    bool big_endian = false;
};

bool looks_like_npy(std::string_view bytes);
/// The array points into `bytes`. Throws `InputError` with the cause.
NpyArray parse_npy(std::string_view bytes);
/// Whether NumPy has PyTorch's `dtype`.
bool npy_holds(std::string_view dtype);
void write_npy(std::ostream& file, const Array& array);

}  // namespace graphstep
