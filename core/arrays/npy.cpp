#include "core/arrays/npy.h"

#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "core/base/error.h"
#include "core/base/text.h"

namespace graphstep {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr std::size_t length_offset = npy_magic.size() + 2;
constexpr std::size_t npy_alignment = 64;

/// What follows `key` in the header, which is a Python dictionary.
std::string_view header_value(std::string_view header, std::string_view key) {
    const std::size_t colon = header.find(':', header.find(key));
    if (colon == std::string_view::npos) {
        throw InputError("its .npy header has no {}", key);
    }
    return trimmed(header.substr(colon + 1));
}

std::vector<std::int64_t> parse_shape(std::string_view value) {
    const std::size_t end = value.find(')');
    if (!value.starts_with('(') || end == std::string_view::npos) {
        throw InputError("the shape in its .npy header is malformed");
    }
    std::vector<std::string_view> items = split(value.substr(1, end - 1), ",");
    if (items.back().empty()) {
        items.pop_back();
    }
    std::vector<std::int64_t> shape;
    std::ranges::transform(items, std::back_inserter(shape),
                           [](std::string_view item) { return parse_integer(item).value_or(-1); });
    return shape;
}

const DtypeSpelling* spelling_of(std::string_view name, std::string_view DtypeSpelling::* format) {
    const auto dtypes = dtype_spellings();
    const auto found = std::ranges::find(dtypes, name, format);
    return found == dtypes.end() || found->numpy.empty() ? nullptr : &*found;
}

}  // namespace

bool looks_like_npy(std::string_view bytes) {
    return bytes.starts_with(npy_magic);
}

NpyArray parse_npy(std::string_view bytes) {
    if (!looks_like_npy(bytes) || bytes.size() < length_offset + sizeof(std::uint32_t)) {
        throw InputError("it is not a whole .npy file");
    }
    const int version = static_cast<unsigned char>(bytes[npy_magic.size()]);
    if (version < 1 || version > 3) {
        throw InputError("it has version {} of the .npy format, and only 1 to 3 are known", version);
    }
    const std::size_t length_bytes = version == 1 ? 2 : 4;
    std::uint32_t header_bytes = 0;
    std::memcpy(&header_bytes, bytes.data() + length_offset, length_bytes);
    bytes.remove_prefix(length_offset + length_bytes);
    if (header_bytes > bytes.size()) {
        throw InputError("it ends inside its .npy header, so it may have been cut short");
    }
    const std::string_view header = bytes.substr(0, header_bytes);
    const std::string_view quoted = header_value(header, "descr");
    if (quoted.size() < 3 || quoted.starts_with('[')) {
        throw InputError("it holds records with named fields, not plain numbers");
    }
    const std::string_view code = quoted.substr(2, quoted.find(quoted.front(), 2) - 2);
    const DtypeSpelling* dtype = spelling_of(code, &DtypeSpelling::numpy);
    if (dtype == nullptr) {
        throw InputError(
            "it holds {}, which no tensor can",
            code == "O" ? "pickled Python objects" : fmt::format("NumPy's type {}", code.substr(0, 20)));
    }
    NpyArray parsed{{"the array", std::string(dtype->torch), parse_shape(header_value(header, "shape")),
                     bytes.substr(header_bytes)},
                    header_value(header, "fortran_order").starts_with("True"),
                    quoted[1] == '>'};
    require_consistent(parsed.array, *dtype);
    return parsed;
}

bool npy_holds(std::string_view dtype) {
    return spelling_of(dtype, &DtypeSpelling::torch) != nullptr;
}

void write_npy(std::ostream& file, const Array& array) {
    const DtypeSpelling* dtype = spelling_of(array.dtype, &DtypeSpelling::torch);
    if (dtype == nullptr) {
        throw InputError("{} is {}, which the .npy format cannot hold", array.name, array.dtype);
    }
    std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                     dtype->bytes == 1 ? '|' : '<', dtype->numpy,
                                     fmt::join(array.shape, ", "), array.shape.size() == 1 ? "," : "");
    const std::size_t prefix = length_offset + sizeof(std::uint16_t);
    header.append(npy_alignment - 1 - (prefix + header.size()) % npy_alignment, ' ') += '\n';
    file << npy_magic << '\1' << '\0' << static_cast<char>(header.size())
         << static_cast<char>(header.size() >> 8) << header << array.bytes;
}

}  // namespace graphstep
