#include "core/export/replaceable.h"

#include <algorithm>
#include <array>

#include "core/arrays/npy.h"
#include "core/arrays/safetensors.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"

namespace graphstep {
namespace {

/// `is_of_kind` is given the file's first bytes.
void require_kind(const std::filesystem::path& path, std::string_view kind, const auto& is_of_kind) {
    std::error_code missing;
    if (!std::filesystem::is_regular_file(path, missing) || std::filesystem::is_empty(path)) {
        return;
    }
    std::string start(4096, '\0');
    start.resize(open_for_reading(path).read(start.data(), std::ssize(start)).gcount());
    if (!is_of_kind(std::string_view(start))) {
        throw InputError("cannot write {}: it exists and is not {}, so it will not be replaced",
                         path.string(), kind);
    }
}

bool has_extension(const std::filesystem::path& path, std::initializer_list<std::string_view> extensions) {
    return std::ranges::count(extensions, lowercase(path.extension())) > 0;
}

}  // namespace

void require_replaceable_by_script(const std::filesystem::path& path) {
    require_kind(path, "a script that graphstep wrote", [](std::string_view start) {
        return start.starts_with(R"("""Reproduces one op of a graphstep capture.)");
    });
}

void require_replaceable_by_tensors(const std::filesystem::path& path) {
    require_kind(path, "a safetensors or .npy file", [&](std::string_view start) {
        return has_extension(path, {".safetensors", ".npy"}) || looks_like_npy(start) ||
               (looks_like_safetensors(start) && start[7] == '\0');
    });
}

void require_replaceable_by_export(const std::filesystem::path& path) {
    constexpr auto beginnings = std::to_array<std::string_view>(
        {R"({"displayTimeUnit":"ns",)", R"({"tasks": [)", "{\n  \"counts\": {", "// Solid edges carry data",
         "section,lane,depth,start_us,", "kind,op,place,"});
    constexpr auto marks = std::to_array<std::string_view>(
        {R"(<meta name="generator" content="graphstep )", ",count_a,count_b,", " Count A ", ") against "});
    require_kind(path, "an export of graphstep's", [&](std::string_view start) {
        const auto is_inside = [&](std::string_view mark) {
            return start.find(mark) != std::string_view::npos;
        };
        return has_extension(path, {".svg", ".png", ".pdf"}) || std::ranges::any_of(marks, is_inside) ||
               std::ranges::any_of(beginnings,
                                   [&](std::string_view text) { return start.starts_with(text); });
    });
}

}  // namespace graphstep
