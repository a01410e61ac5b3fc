#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace graphstep {

/// A named array in C order and little-endian, whose bytes live elsewhere.
struct Array {
    std::string name;
    std::string dtype;  ///< PyTorch's name: "float32"
    std::vector<std::int64_t> shape;
    std::string_view bytes;
};

/// How array files spell a dtype. A spelling is empty where the format lacks the type.
struct DtypeSpelling {
    std::string_view torch;
    std::string_view safetensors;
    std::string_view numpy;
    int bytes = 0;
};

std::span<const DtypeSpelling> dtype_spellings();
/// Throws `InputError` unless the array's bytes are exactly what its shape and dtype call for.
void require_consistent(const Array& array, const DtypeSpelling& dtype);

}  // namespace graphstep
