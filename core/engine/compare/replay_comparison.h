#pragma once

#include "core/engine/replay/replayer.h"
#include "core/engine/values/progress.h"
#include "core/trace/value_comparison.h"

namespace graphstep {

/// Knows which storages hold the same bits on both sides of a comparison.
class AgreementTracker {
public:
    explicit AgreementTracker(const Run& run) : run_(run), differs_(run.storages.size()) {}

    void mark(StorageId storage) { differs_[storage] = true; }
    /// Adds the op to `values` if its result differs.
    void note(OpId op, const at::Tensor& reference, const at::Tensor& value, ValueComparison& values);

private:
    const Run& run_;
    std::vector<bool> differs_;
};

/// The tensor that stands for an op in comparisons, or `no_id`. Later results are often unfilled scratch
/// space.
TensorId compared_tensor(const Run& run, const Op& op);

/// Replays two runs side by side. `partners` aligns the left run's ops with the right's.
ValueComparison compare_replays(const Replayer& left, const Replayer& right,
                                const std::vector<OpId>& partners, const ReportProgress& progress);

/// Fills in the noise and the float64 figures of what differs, for the left side only.
void measure_rounding(ValueComparison& values, const Replayer& left, const ReportProgress& progress);

}  // namespace graphstep
