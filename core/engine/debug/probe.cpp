#include "core/engine/debug/probe.h"

#include "core/analysis/slice.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/engine/inspect/tensor_queries.h"
#include "core/engine/values/compare.h"
#include "core/engine/values/non_finite.h"

namespace graphstep {

Probe::Probe(Debugger& debugger, int replay, const Operand& operand, const ReportProgress& progress)
    : debugger_(debugger),
      operand_(operand),
      query_{replay, operand.position, operand.tensor},
      progress_(progress) {}

const TensorStatistics& Probe::statistics() {
    if (!statistics_) {
        statistics_ = statistics_of(debugger_.values(query_, progress_), progress_);
    }
    return *statistics_;
}

std::optional<double> Probe::measure_error() {
    if (!error_ && !other_shape_) {
        const at::Tensor theirs = counterpart
                                      ? debugger_.reference().value(query_.replay, *counterpart, progress_)
                                      : debugger_.reference().value(query_, progress_);
        if (!theirs.defined()) {
            return std::nullopt;
        }
        const Elements reference(theirs, "");
        const Elements mine(debugger_.seek(query_.replay_position(), progress_).value(query_.tensor), "");
        if (reference.view().sizes() != mine.view().sizes()) {
            other_shape_ = shape_text(reference.view().sizes());
        } else if (const Values difference(mine, reference); difference.surely_zero()) {
            error_.emplace();
        } else {
            error_ = statistics_of(difference, progress_);
            reference_scale_ = statistics_of(Values(reference), progress_).magnitude();
        }
    }
    return other_shape_ || error_->nans + error_->infinities > 0 ? infinity : error_->magnitude();
}

std::optional<double> Probe::measure(Quantity quantity) {
    const Replayer& replayer = debugger_.seek(query_.replay_position(), progress_);
    if (!replayer.has_value(query_.tensor) || !has_numbers(replayer.value(query_.tensor))) {
        return std::nullopt;
    }
    if (quantity <= Quantity::infinities && !statistics_ && surely_finite(replayer.value(query_.tensor))) {
        return 0;
    }
    switch (quantity) {
        case Quantity::nans:
            return static_cast<double>(statistics().nans);
        case Quantity::infinities:
            return static_cast<double>(statistics().infinities);
        case Quantity::minimum:
            return statistics().minimum;
        case Quantity::maximum:
            return statistics().maximum;
        case Quantity::magnitude:
            return statistics().infinities > 0 ? infinity : statistics().magnitude();
        case Quantity::mean:
            return statistics().mean;
        case Quantity::deviation:
            return statistics().deviation;
        case Quantity::error:
            return measure_error();
        case Quantity::relative_error:
            break;
    }
    const std::optional<double> error = measure_error();
    return error && *error > 0 ? *error / reference_scale_ : error;
}

std::string Probe::name() const {
    const std::string& name = debugger_.run().storage_of(operand_.tensor).name;
    return name.empty() ? operand_.role : fmt::format("{} ({})", operand_.role, name);
}

std::string Probe::place_of(std::int64_t element) const {
    const std::vector<std::int64_t>& sizes = debugger_.run().tensors[operand_.tensor].sizes;
    return sizes.empty() ? "" : " at " + index_text(index_in_tensor(parse_slice("", sizes), element));
}

std::string Probe::describe(Quantity quantity) {
    if (quantity >= Quantity::error) {
        const double relative = measure(Quantity::relative_error).value_or(0);
        if (other_shape_) {
            return fmt::format("has the shape {} in the reference", *other_shape_);
        }
        return fmt::format("differs from the reference in {}, by up to {:.3g}{}{}",
                           count_text(error_->elements() - error_->zeros, "element"), *measure_error(),
                           place_of(error_->worst),
                           std::isfinite(relative) ? fmt::format(" ({:.2g} of its scale)", relative) : "");
    }
    const TensorStatistics& figures = statistics();
    switch (quantity) {
        case Quantity::nans:
            return fmt::format("holds {}{}", count_text(figures.nans, "NaN"),
                               (figures.nans > 1 ? ", the first" : "") + place_of(figures.worst));
        case Quantity::infinities:
            return "holds " + count_text(figures.infinities, "infinity", "infinities");
        case Quantity::mean:
        case Quantity::deviation:
            return fmt::format("has mean {:.4g} and deviation {:.4g}", figures.mean, figures.deviation);
        default:
            return figures.infinities > 0
                       ? describe(Quantity::infinities)
                       : fmt::format("ranges from {:.4g} to {:.4g}", figures.minimum, figures.maximum);
    }
}

SearchProgress::SearchProgress(const Debugger& debugger, std::string stage, const ReportProgress& outer)
    : debugger_(debugger),
      inner_([this, &outer, name = std::move(stage)](const std::string& /*stage*/, double /*fraction*/) {
          outer(name, fraction_);
      }) {}

void SearchProgress::reach(ReplayPosition replay_position) {
    const ReplayPlan& plan = debugger_.open().plan();
    fraction_ = cost_of(plan, replay_position) / (1 + cost_of(plan, {debugger_.scenario().replays, 0}));
    inner_({}, 0);
}

}  // namespace graphstep
