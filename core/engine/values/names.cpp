#include "core/engine/values/names.h"

#include <algorithm>
#include <array>
#include <span>

#include "core/base/error.h"
#include "core/engine/values/device.h"

namespace graphstep {
namespace {

struct Entry {
    template <typename Enum>
    constexpr Entry(Enum value, std::string_view text)
        : number(static_cast<std::int64_t>(value)), name(text) {}
    std::int64_t number;
    std::string_view name;
};

std::span<const Entry> entries(Named::Kind kind) {
    static constexpr auto layouts = std::to_array<Entry>({
        {c10::kStrided, "strided"},
        {c10::kSparse, "sparse_coo"},
        {c10::kSparseCsr, "sparse_csr"},
        {c10::kSparseCsc, "sparse_csc"},
        {c10::kSparseBsr, "sparse_bsr"},
        {c10::kSparseBsc, "sparse_bsc"},
        {c10::kMkldnn, "mkldnn"},
        {c10::kJagged, "jagged"},
    });
    static constexpr auto formats = std::to_array<Entry>({
        {c10::MemoryFormat::Contiguous, "contiguous_format"},
        {c10::MemoryFormat::Preserve, "preserve_format"},
        {c10::MemoryFormat::ChannelsLast, "channels_last"},
        {c10::MemoryFormat::ChannelsLast3d, "channels_last_3d"},
    });
    return kind == Named::Kind::layout ? std::span<const Entry>(layouts) : formats;
}

}  // namespace

std::string_view dtype_name(c10::ScalarType dtype) {
    static const auto names = [] {
        std::array<std::string, c10::NumScalarTypes> table;
        for (const auto& [name, type] : c10::getStringToDtypeMap()) {
            table.at(static_cast<int>(type)) = c10::getDtypeNames(type).first;
        }
        return table;
    }();
    return names.at(static_cast<int>(dtype));
}

c10::ScalarType dtype_named(const std::string& name) {
    const auto& dtypes = c10::getStringToDtypeMap();
    const auto found = dtypes.find(name);
    if (found == dtypes.end()) {
        throw InputError("this PyTorch has no dtype {}", name);
    }
    return found->second;
}

Named name_number(Named::Kind kind, std::int64_t number) {
    if (kind == Named::Kind::dtype) {
        return {kind, std::string(dtype_name(static_cast<c10::ScalarType>(number)))};
    }
    const auto found = std::ranges::find(entries(kind), number, &Entry::number);
    return {kind, found == entries(kind).end() ? std::to_string(number) : std::string(found->name)};
}

c10::IValue value_named(const Named& named) {
    if (named.kind == Named::Kind::dtype) {
        return dtype_named(named.name);
    }
    if (named.kind == Named::Kind::device) {
        const c10::Device device(named.name);
        return device.is_cuda() && device.has_index() ? gpu_device : device;
    }
    const auto found = std::ranges::find(entries(named.kind), named.name.get(), &Entry::name);
    if (found == entries(named.kind).end()) {
        throw InputError("{} is no layout or memory format", named.name);
    }
    return found->number;
}

std::string error_summary(const std::exception& error) {
    const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
    const std::string_view text = from_torch != nullptr ? from_torch->what_without_backtrace() : error.what();
    return std::string(text.substr(0, text.find('\n')));
}

}  // namespace graphstep
