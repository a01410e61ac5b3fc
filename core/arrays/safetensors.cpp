#include "core/arrays/safetensors.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/base/error.h"
#include "core/trace/json.h"

namespace graphstep {
namespace {

static_assert(std::endian::native == std::endian::little, "array files are little-endian");
constexpr std::size_t length_bytes = sizeof(std::uint64_t);

Array parse_entry(const std::string& name, const Json& entry, std::string_view data) {
    const std::string spelled = entry.at("dtype");
    const auto dtypes = dtype_spellings();
    const auto dtype = std::ranges::find(dtypes, spelled, &DtypeSpelling::safetensors);
    if (spelled.empty() || dtype == dtypes.end()) {
        throw InputError("{} has the unsupported dtype {}", name, spelled);
    }
    const std::uint64_t begin = entry.at("data_offsets").at(0);
    const std::uint64_t end = entry.at("data_offsets").at(1);
    if (begin > end || end > data.size()) {
        throw InputError("the data of {} lie outside the file, which may have been cut short", name);
    }
    Array array{name, std::string(dtype->torch), entry.at("shape"), data.substr(begin, end - begin)};
    require_consistent(array, *dtype);
    return array;
}

const DtypeSpelling& spelling_for(const Array& array) {
    const auto dtypes = dtype_spellings();
    const auto dtype = std::ranges::find(dtypes, array.dtype, &DtypeSpelling::torch);
    if (dtype == dtypes.end() || dtype->safetensors.empty()) {
        throw InputError("{} is {}, which the safetensors format cannot hold", array.name, array.dtype);
    }
    return *dtype;
}

}  // namespace

bool safetensors_holds(std::string_view dtype) {
    return std::ranges::any_of(dtype_spellings(), [&](const DtypeSpelling& spelling) {
        return spelling.torch == dtype && !spelling.safetensors.empty();
    });
}

bool looks_like_safetensors(std::string_view bytes) {
    return bytes.size() > length_bytes && bytes[length_bytes] == '{';
}

std::vector<Array> parse_safetensors(std::string_view bytes) {
    std::uint64_t header_bytes = 0;
    if (looks_like_safetensors(bytes)) {
        std::memcpy(&header_bytes, bytes.data(), length_bytes);
    }
    if (header_bytes == 0 || header_bytes > bytes.size() - length_bytes) {
        throw InputError("it is not a safetensors file");
    }
    std::vector<Array> arrays;
    try {
        const Json header = parse_json(bytes.substr(length_bytes, header_bytes));
        for (const auto& [name, entry] : header.items()) {
            if (name != "__metadata__") {
                arrays.push_back(parse_entry(name, entry, bytes.substr(length_bytes + header_bytes)));
            }
        }
    } catch (const Json::exception& error) {
        throw InputError("its safetensors header is malformed: {}", error.what());
    }
    return arrays;
}

void write_safetensors(std::ostream& file, std::vector<Array> arrays) {
    // Widest elements first keeps every array aligned for readers that map the file.
    std::ranges::stable_sort(arrays, std::greater(),
                             [](const Array& array) { return spelling_for(array).bytes; });
    Json header = Json::object();
    std::size_t offset = 0;
    for (const Array& array : arrays) {
        header[array.name] = {{"dtype", spelling_for(array).safetensors},
                              {"shape", array.shape},
                              {"data_offsets", {offset, offset + array.bytes.size()}}};
        offset += array.bytes.size();
    }
    std::string text = json_text(header);
    text.resize((text.size() + length_bytes - 1) / length_bytes * length_bytes, ' ');
    const std::uint64_t header_bytes = text.size();
    file.write(reinterpret_cast<const char*>(&header_bytes), length_bytes);
    file << text;
    for (const Array& array : arrays) {
        file << array.bytes;
    }
}

}  // namespace graphstep
