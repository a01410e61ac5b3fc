#include "core/trace/kernel_text.h"

#include <cxxabi.h>
#include <spdlog/fmt/fmt.h>

#include <cstdlib>
#include <memory>
#include <numeric>

#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

bool is_word_character(char character) {
    return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_';
}

std::vector<std::string_view> words_in(std::string_view text) {
    std::vector<std::string_view> words;
    for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
        for (end = start; end < text.size() && is_word_character(text[end]); ++end) {
        }
        if (end > start) {
            words.push_back(text.substr(start, end - start));
        }
    }
    return words;
}

/// The functor or host function that a generic kernel was instantiated for.
std::string_view applied_name(std::string_view arguments) {
    for (const std::string_view word : words_in(arguments)) {
        const bool names_work = word.find("Functor") != std::string_view::npos ||
                                word.find("_kernel") != std::string_view::npos || word.ends_with("Ops") ||
                                word.ends_with("_functor") || word.ends_with("KernelImpl") ||
                                word.starts_with("launch_");
        const bool only_wraps = word.starts_with("gpu_kernel") || word == "BinaryFunctor" ||
                                word.ends_with("UnaryFunctor") || word.starts_with("distribution_");
        if (names_work && !only_wraps) {
            return word;
        }
    }
    return {};
}

}  // namespace

std::string demangled(const std::string& symbol) {
    // Anything else would be read as a type: "f" as float.
    const std::unique_ptr<char, void (*)(void*)> name(
        symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr,
        &std::free);
    return name ? name.get() : symbol;
}

std::string short_kernel_name(std::string_view name) {
    constexpr std::string_view unnamed = "(anonymous namespace)";
    std::size_t start = 0;
    std::size_t end = 0;
    int depth = 0;
    // The function's own name is the last word outside any brackets before its parameters.
    for (std::size_t at = 0;
         at < name.size() && (depth > 0 || name[at] != '(' || name.substr(at).starts_with(unnamed)); ++at) {
        depth += name[at] == '<' || name[at] == '(' ? 1 : name[at] == '>' || name[at] == ')' ? -1 : 0;
        if (depth == 0 && is_word_character(name[at])) {
            start = at == end ? start : at;
            end = at + 1;
        }
    }
    const std::string_view own = name.substr(start, end - start);
    if (own.empty() || name.find_first_of("<(:") == std::string_view::npos) {
        return std::string(name);
    }
    std::string_view applied;
    if (own.find("elementwise") != std::string_view::npos || own == "reduce_kernel" ||
        own == "multi_tensor_apply_kernel") {
        applied = applied_name(name.substr(end));
    } else if (const auto words = words_in(name.substr(end)); own.starts_with("Kernel") && !words.empty()) {
        // CUTLASS says everything in the first template argument.
        applied = words.front();
    }
    return applied.empty() ? std::string(own) : fmt::format("{}<{}>", own, applied);
}

std::string node_title(const CudaNode& node) {
    if (node.kind == CudaNodeKind::kernel && !node.name.empty()) {
        return short_kernel_name(node.name);
    }
    return std::string(name_of(node.kind)) + (node.name.empty() ? "" : " " + node.name);
}

std::string launch_text(const CudaNode& node) {
    if (node.kind == CudaNodeKind::kernel) {
        return fmt::format("<<<{}, {}{}>>>", shape_text(node.grid), shape_text(node.block),
                           node.bytes > 0 ? ", " + bytes_text(node.bytes) : "");
    }
    return node.can_be_disabled() ? bytes_text(node.bytes) : "";
}

std::string launch_totals_text(const CudaNode& node) {
    // A file may claim any sizes.
    const auto total = [](const LaunchSize& size) {
        return std::reduce(size.begin(), size.end(), 1.0, std::multiplies<double>());
    };
    return fmt::format("<<<{:.0f}, {:.0f}>>>", total(node.grid), total(node.block));
}

std::string node_text(const Symbols& symbols, const Run& run, KernelId id, const CudaNode& node) {
    return fmt::format("node {} ({}) of {}", id, trimmed(node_title(node) + " " + launch_text(node)),
                       op_text(symbols, run, node.op));
}

std::string trace_gaps_text(const GpuTrace& trace) {
    return trace.dropped == 0 && trace.unmatched == 0
               ? ""
               : fmt::format("{} dropped, {} unmatched", count_text(trace.dropped, "record"),
                             trace.unmatched);
}

std::string_view execution_text(Execution execution) {
    return std::array{"the model's eager call", "the model's own graph", "the one-stream replay of its ops",
                      "the multi-stream replay of its ops"}
        .at(static_cast<int>(execution));
}

}  // namespace graphstep
