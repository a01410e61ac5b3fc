#include "core/arrays/array.h"

#include <array>

#include "core/base/error.h"
#include "core/base/text.h"

namespace graphstep {

std::span<const DtypeSpelling> dtype_spellings() {
    static constexpr auto spellings = std::to_array<DtypeSpelling>({
        {"bool", "BOOL", "b1", 1},
        {"uint8", "U8", "u1", 1},
        {"uint16", "U16", "u2", 2},
        {"uint32", "U32", "u4", 4},
        {"uint64", "U64", "u8", 8},
        {"int8", "I8", "i1", 1},
        {"int16", "I16", "i2", 2},
        {"int32", "I32", "i4", 4},
        {"int64", "I64", "i8", 8},
        {"float8_e4m3fn", "F8_E4M3", "", 1},
        {"float8_e4m3fnuz", "F8_E4M3FNUZ", "", 1},
        {"float8_e5m2", "F8_E5M2", "", 1},
        {"float8_e5m2fnuz", "F8_E5M2FNUZ", "", 1},
        {"float8_e8m0fnu", "F8_E8M0", "", 1},
        {"float16", "F16", "f2", 2},
        {"bfloat16", "BF16", "", 2},
        {"float32", "F32", "f4", 4},
        {"float64", "F64", "f8", 8},
        {"complex64", "C64", "c8", 8},
        {"complex128", "", "c16", 16},
    });
    return spellings;
}

void require_consistent(const Array& array, const DtypeSpelling& dtype) {
    std::int64_t bytes = dtype.bytes;
    for (const std::int64_t size : array.shape) {
        if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) {
            throw InputError("{} has an impossible shape", array.name);
        }
    }
    if (bytes != std::ssize(array.bytes)) {
        throw InputError("{} is {}[{}], which takes {} bytes, but has {}", array.name, array.dtype,
                         shape_text(array.shape), bytes, array.bytes.size());
    }
}

}  // namespace graphstep
