#include "core/engine/inspect/device_figures.h"

#include <ATen/ops/stack.h>

#include "core/engine/values/compare.h"
#include "core/engine/values/dispatch_state.h"

namespace graphstep {

BlockFigures figures_on_device(const at::Tensor& values) {
    const DirectDispatch direct;
    const at::Tensor nan = values.isnan();
    const at::Tensor left_out = values.isfinite().logical_not();
    const auto count = [](const at::Tensor& mask) { return mask.sum(c10::kDouble); };
    const at::Tensor finite = count(left_out).neg().add(values.numel());
    const at::Tensor mean = values.masked_fill(left_out, 0).div(finite.clamp_min(1)).sum();
    const at::Tensor worst =
        nan.to(c10::kByte).argmax().where(nan.any(), values.abs().masked_fill(nan, 0).argmax());
    const at::Tensor results =
        at::stack({count(nan), count(values.eq(0)), finite, values.masked_fill(left_out, infinity).min(),
                   values.masked_fill(left_out, -infinity).max(), mean,
                   values.sub(mean).masked_fill(left_out, 0).square().sum(), worst.to(c10::kDouble),
                   values.index_select(0, worst.unsqueeze(0)).squeeze(0)})
            .cpu();
    const double* next = results.const_data_ptr<double>();
    const auto whole = [&] { return static_cast<std::int64_t>(*next++); };
    BlockFigures figures{.nans = whole(),
                         .zeros = whole(),
                         .finite = whole(),
                         .minimum = *next++,
                         .maximum = *next++,
                         .mean = *next++,
                         .squares = *next++,
                         .worst = whole(),
                         .worst_value = *next};
    figures.infinities = values.numel() - figures.finite - figures.nans;
    return figures;
}

void count_on_device(const at::Tensor& values, double low, double half_width,
                     std::span<std::int64_t> counts) {
    const DirectDispatch direct;
    const auto bins = std::ssize(counts);
    // CUDA divides by a plain number through its reciprocal, which would move values that lie on an edge.
    const at::Tensor divisor = values.new_full({}, half_width > 0 ? half_width : infinity);
    const at::Tensor bin = values.mul(0.5)
                               .sub(low / 2)
                               .div(divisor)
                               .clamp(0, bins - 1)
                               .masked_fill(values.isfinite().logical_not(), bins);
    const at::Tensor found = bin.to(c10::kLong).bincount({}, bins + 1).cpu();
    std::transform(counts.begin(), counts.end(), found.const_data_ptr<std::int64_t>(), counts.begin(),
                   std::plus());
}

}  // namespace graphstep
