#include "core/rules/program/element_flow.h"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "core/analysis/op_knowledge.h"

namespace graphstep {
namespace {

using Names = std::set<std::string_view>;

// clang-format off
const Names& lookups() {
    static const Names names{"index", "index_select", "gather", "embedding", "take", "_unsafe_index",
                             "_embedding_bag", "_embedding_bag_forward_only"};
    return names;
}

bool copies_elements(std::string_view name) {
    static const Names names{"copy_", "_to_copy", "clone", "native_dropout", "_fused_dropout", "_copy_from",
                             "gelu", "gelu_", "leaky_relu", "leaky_relu_", "hardswish", "hardtanh", "lerp_"};
    return names.contains(name);
}

/// Each of these combines all the elements along its `dim`, or all of them if it is given none.
bool combines_along_dims(std::string_view name) {
    static const Names names{"sum", "mean", "prod", "amax", "amin", "aminmax", "max", "min", "argmax", "argmin",
                             "all", "any", "var", "std", "var_mean", "std_mean", "norm", "linalg_vector_norm",
                             "logsumexp", "median", "_softmax", "_log_softmax", "_safe_softmax", "sort", "topk",
                             "count_nonzero", "dot", "trace"};
    return names.contains(name);
}

/// These choose between their operands, or drop some of the elements.
bool may_replace_elements(std::string_view name) {
    constexpr std::array parts{"where", "masked_", "nan_to_num", "scatter", "index_", "put", "pad", "tril",
                               "triu", "diag", "isnan", "isinf", "_fused_adam", "_amp_", "histc"};
    return std::ranges::any_of(parts, [&](const char* part) { return name.find(part) != std::string_view::npos; });
}
// clang-format on

struct Operands {
    std::string_view name;
    const OpLaunch& op;
    const ByteRange& read;
    const ByteRange& write;

    std::size_t rank() const { return read.sizes.size(); }
    bool is_along(std::size_t dim) const { return ((op.dims >> dim) & 1) != 0; }
    /// `to` gives each dimension's flow.
    Flow flow(const auto& to) const {
        Flow made;
        for (std::size_t dim = 0; dim < rank(); ++dim) {
            const DimFlow found = to(dim);
            const bool fits = found.kind != DimFlow::Kind::kept ||
                              (found.dim < write.sizes.size() && write.sizes[found.dim] == read.sizes[dim]);
            made.dims.push_back(fits ? found : DimFlow());
        }
        return made;
    }
    Flow broadcast() const {
        return flow(
            [&](std::size_t dim) { return DimFlow{DimFlow::Kind::kept, dim + write.sizes.size() - rank()}; });
    }
    Flow by_first_dim() const {
        return flow([](std::size_t dim) { return dim == 0 ? DimFlow{DimFlow::Kind::kept, 0} : DimFlow(); });
    }
};

Flow combined_flow(const Operands& operands) {
    std::size_t dropped = 0;
    return operands.flow([&](std::size_t dim) {
        if (operands.op.dims == 0 || operands.is_along(dim)) {
            dropped += operands.write.sizes.size() < operands.rank() ? 1 : 0;
            return DimFlow{DimFlow::Kind::mixed};
        }
        return DimFlow{DimFlow::Kind::kept, dim - dropped};
    });
}

/// `factor` is 0 for the left matrix and 1 for the right.
Flow product_flow(const Operands& operands, int factor) {
    const std::size_t summed = operands.rank() - (factor == 0 || operands.rank() == 1 ? 1 : 2);
    Flow flow = operands.flow([&](std::size_t dim) {
        return dim == summed ? DimFlow{DimFlow::Kind::mixed} : DimFlow{DimFlow::Kind::kept, dim};
    });
    flow.may_be_cancelled = true;
    return flow;
}

std::optional<Flow> joined_flow(const Operands& operands, std::size_t position) {
    const auto dim = static_cast<std::size_t>(std::countr_zero(static_cast<std::uint64_t>(operands.op.dims)));
    const bool stacks = operands.name == "stack";
    if (dim >= operands.write.sizes.size() ||
        operands.rank() + (stacks ? 1 : 0) != operands.write.sizes.size()) {
        return std::nullopt;
    }
    Span part;
    for (const ByteRange& read : std::span(operands.op.reads).first(position + 1)) {
        const std::int64_t length = stacks || dim >= read.sizes.size() ? 1 : read.sizes[dim];
        part = {part.end, part.end + std::min(length, operands.write.sizes[dim] - part.end)};
    }
    Flow flow = operands.flow(
        [&](std::size_t own) { return DimFlow{DimFlow::Kind::kept, own + (stacks && own >= dim ? 1 : 0)}; });
    flow.part = TensorSlice{dim, part};
    return flow;
}

/// The tensors of a `_foreach` op's lists go together by their positions.
bool are_paired(const OpLaunch& op, std::size_t read, std::size_t write) {
    const auto position = [](const std::vector<ByteRange>& ranges, std::size_t index) {
        return std::ranges::count(std::span(ranges).first(index), ranges[index].argument,
                                  &ByteRange::argument);
    };
    return op.reads[read].sizes == op.writes[write].sizes &&
           position(op.reads, read) == position(op.writes, write);
}

std::optional<Flow> loss_flow(const Operands& operands, std::size_t write) {
    const bool is_backward = operands.name.ends_with("_backward");
    // A backward op is given the loss's gradient first.
    const int argument = operands.read.argument - (is_backward ? 1 : 0);
    // With classes, the target decides which rows are ignored. Elsewhere, a weight may.
    const bool counts = operands.name.starts_with("nll_loss")
                            ? argument == 1
                            : argument >= 0 && std::ssize(operands.op.reads) <= (is_backward ? 3 : 2);
    const bool is_weighted =
        is_backward && operands.op.reads.front().bytes != operands.op.reads.front().element_bytes;
    if (!counts || is_weighted || write > 0) {
        return std::nullopt;
    }
    return operands.write.sizes.empty() ? combined_flow(operands) : operands.by_first_dim();
}

std::optional<Flow> norm_flow(const Operands& operands) {
    if (operands.read.argument != 0) {
        return Flow{.dims = std::vector<DimFlow>(operands.rank())};
    }
    if (operands.name.find("batch_norm") == std::string_view::npos) {
        return operands.flow([&](std::size_t dim) {
            return dim + 1 == operands.rank() ? DimFlow{DimFlow::Kind::mixed}
                   : dim == 0                 ? DimFlow{DimFlow::Kind::kept, 0}
                                              : DimFlow();
        });
    }
    return operands.flow([&](std::size_t dim) {
        return operands.is_along(dim) ? DimFlow{DimFlow::Kind::mixed} : DimFlow{DimFlow::Kind::kept, dim};
    });
}

}  // namespace

bool selects_elements(const Operator& called) {
    return writes_selected(called) || lookups().contains(called.short_name());
}

bool is_index(const Operator& called, int argument) {
    return selects_elements(called) && argument > 0 && argument < std::ssize(called.parameters) &&
           (called.parameters[argument] == "index" || called.parameters[argument] == "indices");
}

bool is_custom(const Operator& called) {
    return !called.name.starts_with("aten::") && !called.name.starts_with("prims::");
}

std::optional<Flow> flow_of(const Operator& called, const OpLaunch& op, std::size_t read, std::size_t write) {
    const Operands operands{called.short_name(), op, op.reads[read], op.writes[write]};
    const std::string_view name = operands.name;
    const int argument = operands.read.argument;
    const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
    if (lookups().contains(name)) {
        const bool picks_rows =
            name == "embedding" ||
            ((name == "index_select" || (name == "index" && operands.read.element_bytes > 1)) &&
             op.dims == 1);
        return argument > 0 && picks_rows
                   ? operands.flow([](std::size_t dim) { return DimFlow{DimFlow::Kind::kept, dim}; })
                   : Flow{.dims = std::vector<DimFlow>(operands.rank())};
    }
    if (has("nll_loss") || has("mse_loss") || has("l1_loss") || has("huber_loss") ||
        has("binary_cross_entropy")) {
        return loss_flow(operands, write);
    }
    if (is_custom(called) || may_replace_elements(name) || (has("_backward") && argument > 0)) {
        return std::nullopt;
    }
    if (name.starts_with("_foreach_")) {
        return are_paired(op, read, write) ? std::optional(operands.broadcast()) : std::nullopt;
    }
    if (op.is_pointwise || copies_elements(name)) {
        Flow flow = operands.broadcast();
        flow.may_be_cancelled = name == "mul" || name == "mul_" || name == "add" || name == "add_" ||
                                name.starts_with("logical_") || name.starts_with("bitwise_");
        return flow;
    }
    if (name == "cat" || name == "stack") {
        return joined_flow(operands, read);
    }
    if (combines_along_dims(name)) {
        return combined_flow(operands);
    }
    if (name == "mm" || name == "bmm" || name == "mv") {
        return product_flow(operands, argument);
    }
    if (name == "addmm" || name == "baddbmm" || name == "addmv" || name == "_addmm_activation") {
        return argument == 0 ? operands.broadcast() : product_flow(operands, argument - 1);
    }
    if (has("_backward")) {
        // Such as `slice_backward`, which leaves most of its result at zero.
        return operands.read.sizes == operands.write.sizes ? std::optional(operands.by_first_dim())
                                                           : std::nullopt;
    }
    if (has("batch_norm") || has("layer_norm") || has("rms_norm")) {
        return norm_flow(operands);
    }
    const bool is_by_sample =
        has("conv") || has("pool") || has("attention") || has("upsample") || has("_norm");
    return is_by_sample && argument == 0 ? operands.by_first_dim()
                                         : Flow{.dims = std::vector<DimFlow>(operands.rank())};
}

}  // namespace graphstep
