#include "core/engine/server/array_files.h"

#include <ATen/EmptyTensor.h>

#include <cstring>

#include "core/base/error.h"
#include "core/engine/values/compare.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/memory.h"
#include "core/engine/values/names.h"
#include "core/io/files.h"
#include "core/io/safetensors.h"

namespace graphstep {

TensorsByName read_tensors(const std::filesystem::path& path) {
    const std::string bytes = read_file(path);
    TensorsByName tensors;
    try {
        for (const Array& array : parse_safetensors(bytes)) {
            const at::Tensor tensor = at::detail::empty_cpu(array.shape, dtype_named(array.dtype));
            std::ranges::copy(array.bytes, Memory::of(tensor).span().begin());
            tensors.emplace(array.name, tensor);
        }
    } catch (const InputError& error) {
        throw InputError("cannot read {}: {}", path.string(), error.what());
    }
    return tensors;
}

void write_tensors(const std::filesystem::path& path, const TensorsByName& tensors) {
    const DirectDispatch direct;
    std::vector<at::Tensor> packed;
    std::vector<Array> arrays;
    for (const auto& [name, tensor] : tensors) {
        const at::Tensor& values =
            packed.emplace_back(strided(tensor).resolve_conj().resolve_neg().contiguous());
        arrays.push_back({name,
                          std::string(dtype_name(values.scalar_type())),
                          values.sizes().vec(),
                          {static_cast<const char*>(values.const_data_ptr()), values.nbytes()}});
    }
    std::ofstream file(path, std::ios::binary);
    write_safetensors(file, std::move(arrays));
    file.close();
    if (!file) {
        throw InputError("cannot write the tensors: {}", std::strerror(errno));
    }
}

}  // namespace graphstep
