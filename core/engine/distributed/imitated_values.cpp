#include "core/engine/distributed/imitated_values.h"

#include "core/engine/values/dispatch_state.h"

namespace graphstep {
namespace {

void fill_by_repeating(const at::Tensor& output, const at::Tensor& values) {
    if (values.numel() == 0) {
        output.zero_();
        return;
    }
    const std::int64_t times = (output.numel() + values.numel() - 1) / values.numel();
    output.copy_(values.reshape(-1).repeat(times).narrow(0, 0, output.numel()).view(output.sizes()));
}

void reduce_with_itself(const at::Tensor& values, const std::string& reduction, std::int64_t ranks) {
    if (reduction == "bxor" && ranks % 2 == 0) {
        values.zero_();
    } else if (ranks == 1 || values.scalar_type() == c10::kBool) {
        return;
    } else if (reduction.ends_with("sum")) {
        values.mul_(ranks);
    } else if (reduction == "product") {
        values.pow_(ranks);
    }
}

/// The part of `whole` that goes to the rank at `position`.
at::Tensor own_share(const at::Tensor& whole, std::int64_t position, std::int64_t ranks) {
    return whole.dim() > 0 && whole.size(0) >= ranks ? whole.tensor_split(ranks)[position] : whole;
}

}  // namespace

void imitate_result(const Exchange& exchange, std::size_t position, const std::vector<at::Tensor>& outputs,
                    const std::vector<at::Tensor>& inputs) {
    const DirectDispatch direct;
    const std::string& kind = exchange.kind;
    const std::size_t ranks = exchange.ranks.size();
    const bool scatters = kind.ends_with("scatter") || kind == "all_to_all";
    const bool by_list = inputs.size() == ranks && (kind == "all_to_all" || outputs.size() == 1);
    for (std::size_t index = 0; index < outputs.size() && kind != "broadcast"; ++index) {
        const at::Tensor& output = outputs[index];
        if (inputs.empty()) {
            output.zero_();
        } else if (const at::Tensor& input = inputs[index % inputs.size()]; kind.ends_with("gather")) {
            fill_by_repeating(output, input);
        } else if (scatters) {
            fill_by_repeating(output, by_list ? inputs[position]
                                              : own_share(input, static_cast<std::int64_t>(position),
                                                          std::ssize(exchange.ranks)));
        }
        reduce_with_itself(output, exchange.reduction, std::ssize(exchange.ranks));
    }
}

}  // namespace graphstep
