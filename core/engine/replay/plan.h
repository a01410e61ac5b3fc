#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <optional>
#include <vector>

#include "core/engine/values/device.h"
#include "core/trace/run.h"
#include "core/trace/symbols.h"

namespace graphstep {

/// What every replay of a run needs and none changes. The symbols and the run must outlive it.
class ReplayPlan {
public:
    /// A run from a file may not touch files or reach outside its memory. One recorded in this process has
    /// done whatever it does already.
    enum class Source { this_process, file };

    /// Throws `InputError` if an operator is missing, has changed, or is refused.
    ReplayPlan(const Symbols& symbols, const Run& run, Source source, c10::Device device);

    const Symbols& symbols() const { return symbols_; }
    const Run& run() const { return run_; }
    c10::Device device() const { return device_; }
    c10::Device device_of(const Storage& storage) const { return storage.on_host ? host_device : device_; }
    const c10::OperatorHandle& handle(const Op& op) const { return *handles_[op.operator_id]; }
    c10::ScalarType dtype(TensorId tensor) const { return dtypes_[tensor]; }
    /// Whether the op comes from a file, and needs `require_view_in_bounds`.
    bool has_unchecked_view(const Op& op) const { return unchecked_views_[op.operator_id]; }
    /// The storages that nothing needs once `op` has run.
    const IdList& dying_after(OpId op) const { return dying_[op]; }
    /// An estimate from the recorded times, of how long the ops before `position` take.
    double nanoseconds_before(OpId position) const { return elapsed_ns_[position]; }

private:
    const Symbols& symbols_;
    const Run& run_;
    c10::Device device_;
    std::vector<std::optional<c10::OperatorHandle>> handles_;
    std::vector<bool> unchecked_views_;
    std::vector<c10::ScalarType> dtypes_;
    std::vector<IdList> dying_;
    std::vector<double> elapsed_ns_{0.0};
};

/// Throws as `ReplayPlan` does.
c10::OperatorHandle find_operator(const Operator& called, ReplayPlan::Source source);

}  // namespace graphstep
