#include "core/engine/values/array_files.h"

#include <ATen/EmptyTensor.h>
#include <spdlog/fmt/ranges.h>

#include <cstring>
#include <set>

#include "core/arrays/npy.h"
#include "core/arrays/safetensors.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/engine/values/compare.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/memory.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

at::Tensor tensor_of(const Array& array) {
    at::Tensor tensor = at::detail::empty_cpu(array.shape, dtype_named(array.dtype));
    std::ranges::copy(array.bytes, Memory::of(tensor).span().begin());
    return tensor;
}

at::Tensor tensor_of(const NpyArray& stored) {
    const at::Tensor tensor = tensor_of(stored.array);
    const std::span<char> bytes = Memory::of(tensor).span();
    const std::size_t width = c10::elementSize(c10::toRealValueType(tensor.scalar_type()));
    for (std::size_t first = 0; stored.big_endian && first < bytes.size(); first += width) {
        std::ranges::reverse(bytes.subspan(first, width));
    }
    std::vector<std::int64_t> strides = tensor.strides().vec();
    if (stored.fortran_order) {
        std::exclusive_scan(stored.array.shape.begin(), stored.array.shape.end(), strides.begin(),
                            std::int64_t{1}, std::multiplies());
    }
    const DirectDispatch direct;
    return tensor.as_strided(tensor.sizes(), strides);
}

}  // namespace

TensorsByName read_tensors(const std::filesystem::path& path) {
    const std::string bytes = read_file(path);
    TensorsByName tensors;
    try {
        if (looks_like_npy(bytes)) {
            return {{"", tensor_of(parse_npy(bytes))}};
        }
        if (bytes.starts_with("PK\3\4")) {
            throw InputError(
                "it is an archive, as from torch.save or numpy.savez; use numpy.save or safetensors");
        }
        if (!looks_like_safetensors(bytes)) {
            throw InputError("it is not a safetensors file, and not a .npy file");
        }
        for (const Array& array : parse_safetensors(bytes)) {
            tensors.emplace(array.name, tensor_of(array));
        }
    } catch (const InputError& error) {
        throw InputError("cannot read {}: {}", path.string(), error.what());
    }
    return tensors;
}

c10::ScalarType npy_dtype(c10::ScalarType dtype) {
    if (npy_holds(dtype_name(dtype))) {
        return dtype;
    }
    return c10::isComplexType(dtype) ? c10::kComplexFloat : c10::isFloatingType(dtype) ? c10::kFloat : dtype;
}

std::string write_tensors(const std::filesystem::path& staged, const std::filesystem::path& name,
                          const TensorsByName& tensors) {
    const bool as_npy = lowercase(name.extension().string()) == ".npy";
    if (as_npy && tensors.size() != 1) {
        throw InputError("a .npy file holds one tensor, and there are {}; save them as .safetensors",
                         tensors.size());
    }
    const DirectDispatch direct;
    std::set<std::string> notes;
    std::vector<at::Tensor> packed;
    std::vector<Array> arrays;
    for (const auto& [key, tensor] : tensors) {
        at::Tensor& values = packed.emplace_back(strided(tensor).cpu().resolve_conj().resolve_neg());
        const c10::ScalarType dtype = values.scalar_type();
        if (!as_npy && dtype == c10::kComplexDouble) {
            values = values.contiguous().unsqueeze(-1).view(c10::kDouble);
            notes.insert(
                "The format has no complex128, so it is stored as pairs of float64 in a last dimension.");
        } else if (npy_dtype(dtype) != dtype && (as_npy || values.is_complex())) {
            values = values.to(npy_dtype(dtype));
            notes.insert(fmt::format("The format has no {}, so the same values are stored as {}.",
                                     dtype_name(dtype), dtype_name(values.scalar_type())));
        } else if (!as_npy && tensors.size() > 1 && !safetensors_holds(dtype_name(dtype))) {
            notes.insert(fmt::format("{} is left out, since the format has no {}.", key, dtype_name(dtype)));
            continue;
        }
        values = values.contiguous();
        arrays.push_back({key,
                          std::string(dtype_name(values.scalar_type())),
                          values.sizes().vec(),
                          {static_cast<const char*>(values.const_data_ptr()), values.nbytes()}});
    }
    std::ofstream file(staged, std::ios::binary);
    as_npy ? write_npy(file, arrays.front()) : write_safetensors(file, std::move(arrays));
    file.close();
    if (!file) {
        throw InputError("cannot write the tensors: {}", std::strerror(errno));
    }
    return fmt::format("{}", fmt::join(notes, " "));
}

}  // namespace graphstep
