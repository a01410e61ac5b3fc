#pragma once

#include "core/analysis/operands.h"
#include "core/debugger/condition.h"
#include "core/engine/debug/debugger.h"

namespace graphstep {

/// The figures of one operand, each computed when first asked for.
class Probe {
public:
    Probe(Debugger& debugger, int replay, const Operand& operand, const ReportProgress& progress);

    /// Nothing for an error where the reference has no counterpart, or for a tensor with no numbers.
    std::optional<double> measure(Quantity quantity);
    /// "weight (fc.weight)"
    std::string name() const;
    /// "holds 3 NaN, the first at [0, 2]", "differs from the reference by up to 0.3 at [1] …"
    std::string describe(Quantity quantity);

    /// If set, what to take from the reference instead of the tensor that is aligned with this one.
    std::optional<TensorAt> counterpart;

private:
    const TensorStatistics& statistics();
    std::optional<double> measure_error();
    std::string place_of(std::int64_t element) const;

    Debugger& debugger_;
    Operand operand_;
    TensorQuery query_;
    const ReportProgress& progress_;
    std::optional<TensorStatistics> statistics_;
    /// Of the difference.
    std::optional<TensorStatistics> error_;
    double reference_scale_ = 0;
    /// Set if the reference's tensor has another shape.
    std::optional<std::string> other_shape_;
};

/// Reports one stage at a steady fraction, whatever the steps inside it report.
class SearchProgress {
public:
    SearchProgress(const Debugger& debugger, std::string stage, const ReportProgress& outer);
    SearchProgress(const SearchProgress&) = delete;
    SearchProgress& operator=(const SearchProgress&) = delete;

    void reach(ReplayPosition replay_position);
    const ReportProgress& inner() const { return inner_; }

private:
    const Debugger& debugger_;
    double fraction_ = 0;
    ReportProgress inner_;
};

}  // namespace graphstep
