#include "core/engine/compare/replay_comparison.h"

#include <spdlog/fmt/fmt.h>

#include <cmath>

#include "core/analysis/tolerance.h"
#include "core/engine/compare/float64_twin.h"
#include "core/engine/compare/noise.h"
#include "core/engine/compare/output_error.h"
#include "core/engine/values/compare.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/names.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

std::string coarser_dtype(const at::Tensor& left, const at::Tensor& right) {
    return std::string(std::max(dtype_name(left.scalar_type()), dtype_name(right.scalar_type()),
                                [](std::string_view first, std::string_view second) {
                                    return epsilon_of(first) < epsilon_of(second);
                                }));
}

std::int64_t changed_beyond_last_bits(const at::Tensor& reference, const at::Tensor& value) {
    const DirectDispatch direct;
    const at::Tensor close =
        widened(value)
            .to(reference.device())
            .isclose(widened(reference), 2 * epsilon_of(coarser_dtype(reference, value)), 0, true);
    return close.numel() - close.sum().item<std::int64_t>();
}

double relative_distance(const at::Tensor& left, const at::Tensor& right, const OpError& error) {
    return left.defined() && right.defined() ? deviation(left, right).largest / error.scale : not_measured;
}

class SideBySide {
public:
    SideBySide(Replayer left, Replayer right, ValueComparison& values)
        : left_(std::move(left)),
          right_(std::move(right)),
          run_(left_.plan().run()),
          values_(values),
          tracker_(run_),
          settled_(run_.storages.size()) {}

    void step(OpId op, OpId partner) {
        const Op& left_op = run_.ops[op];
        if (partner == no_id || left_op.kind != OpKind::work || !left_op.finished) {
            left_.step();
            if (left_op.kind == OpKind::work) {
                std::ranges::for_each(left_op.writes, [&](StorageId storage) { tracker_.mark(storage); });
            }
        } else if (lacks_norm_on_one_side(left_op, right_.plan().run().ops[partner])) {
            left_.step();
            for (const StorageId storage : left_op.writes) {
                tracker_.mark(storage);
                before_norm_.insert(storage);
            }
        } else {
            const Run& right_run = right_.plan().run();
            right_.run_to(partner);
            compare_starting_values(op, right_run.ops[partner]);
            left_.step();
            right_.step();
            const TensorId mine = compared_tensor(run_, left_op);
            const TensorId theirs = compared_tensor(right_run, right_run.ops[partner]);
            if (mine != no_id && theirs != no_id &&
                run_.tensors[mine].sizes == right_run.tensors[theirs].sizes) {
                tracker_.note(op, left_.value(mine), right_.value(theirs), values_);
            }
        }
        std::ranges::for_each(left_op.writes, [&](StorageId storage) { settled_[storage] = true; });
    }

    void compare_outputs() {
        const Run& right_run = right_.plan().run();
        right_.run_to(static_cast<OpId>(right_run.ops.size()));
        std::unordered_map<std::string_view, TensorId> theirs;
        for (const Port& port : right_run.outputs) {
            theirs.emplace(port.name, port.tensor);
        }
        for (const Port& port : run_.outputs) {
            if (const auto found = theirs.find(port.name); found != theirs.end()) {
                compare_output(port.name, left_.value(port.tensor), right_.value(found->second), values_);
            }
        }
    }

private:
    /// A convolution with folded weights gives what the other side's batch norm does, so only what follows
    /// the norm can be compared.
    bool lacks_norm_on_one_side(const Op& mine, const Op& theirs) const {
        const auto is_folded = [](const Run& run, const Op& op) {
            return std::ranges::any_of(op.reads, [&](StorageId storage) {
                return run.storages[storage].name.get().ends_with(" (folded)");
            });
        };
        return is_folded(run_, mine) != is_folded(right_.plan().run(), theirs) ||
               (op_name(left_.plan().symbols(), mine) == "cat" &&
                std::ranges::any_of(mine.reads, [&](StorageId read) { return before_norm_.contains(read); }));
    }

    void compare_starting_values(OpId op, const Op& partner) {
        const std::vector<TensorId> mine = tensor_ids(run_.ops[op].arguments);
        const std::vector<TensorId> theirs = tensor_ids(partner.arguments);
        for (std::size_t index = 0; index < mine.size() && mine.size() == theirs.size(); ++index) {
            const Tensor& tensor = run_.tensors[mine[index]];
            const Storage& storage = run_.storages[tensor.storage];
            if (storage.origin == StorageOrigin::created || settled_[tensor.storage] ||
                !std::ranges::binary_search(run_.ops[op].reads, tensor.storage) ||
                tensor.sizes != right_.plan().run().tensors[theirs[index]].sizes ||
                !compared_.insert(mine[index]).second) {
                continue;
            }
            const at::Tensor reference = left_.value(mine[index]);
            const at::Tensor value = right_.value(theirs[index]);
            if (const Deviation found = deviation(reference, value); found.differing_elements > 0) {
                tracker_.mark(tensor.storage);
                values_.operands.push_back(
                    {storage.name.empty() ? "A constant (" + tensor_text(tensor) + ")" : storage.name.get(),
                     op, found, changed_beyond_last_bits(reference, value)});
            }
        }
    }

    Replayer left_;
    Replayer right_;
    const Run& run_;
    ValueComparison& values_;
    AgreementTracker tracker_;
    /// Written by now, so no longer what the run started with.
    std::vector<bool> settled_;
    std::unordered_set<TensorId> compared_;
    std::unordered_set<StorageId> before_norm_;
};

void measure(ValueComparison& values, const Replayer& left_start, const Replayer* right_start,
             const std::vector<OpId>& partners, const ReportProgress& progress) {
    if (values.ops.empty() && values.outputs.empty()) {
        return;
    }
    const Run& run = left_start.plan().run();
    Float64Twin left(left_start);
    std::optional<Float64Twin> right;
    if (right_start != nullptr) {
        right.emplace(*right_start);
    }
    try {
        for (OpError& error : values.ops) {
            progress("Replaying in float64",
                     static_cast<double>(error.op) / static_cast<double>(run.ops.size()));
            left.run_to(error.op + 1);
            const TensorId mine = compared_tensor(run, run.ops[error.op]);
            error.left_rounding = relative_distance(left.exact_value(mine), left.native().value(mine), error);
            if (right) {
                const Run& right_run = right_start->plan().run();
                right->run_to(partners[error.op] + 1);
                const TensorId theirs = compared_tensor(right_run, right_run.ops[partners[error.op]]);
                error.right_rounding =
                    relative_distance(right->exact_value(theirs), right->native().value(theirs), error);
                error.exact_difference =
                    relative_distance(left.exact_value(mine), right->exact_value(theirs), error);
            }
        }
        values.float64_problem = right && left.problem().empty() ? right->problem() : left.problem();
        measure_noise(values, left_start);
    } catch (const ReplayError& error) {
        values.float64_problem = error.what();
    }
}

}  // namespace

void AgreementTracker::note(OpId id, const at::Tensor& reference, const at::Tensor& value,
                            ValueComparison& values) {
    ++values.compared_ops;
    const Op& op = run_.ops[id];
    const bool inputs_agree =
        std::ranges::none_of(op.reads, [&](StorageId storage) { return differs_[storage]; });
    const Deviation found = deviation(reference, value);
    if (found.differing_elements > 0) {
        OpError& error = values.ops.emplace_back(id, coarser_dtype(reference, value), inputs_agree);
        // A sum that should be zero may come out as exactly that.
        error.scale = found.scale > 0                                     ? found.scale
                      : std::isfinite(found.largest) && found.largest > 0 ? found.largest
                                                                          : 1;
        error.difference = found.largest / error.scale;
        if (const double last_digits = std::sqrt(epsilon_of(error.dtype));
            error.difference > last_digits && std::isfinite(error.difference)) {
            error.outliers = share_beyond(reference, value, last_digits * error.scale);
        }
    }
    // An op's other results are not compared, so they count as agreeing only if nothing says otherwise.
    if (found.differing_elements > 0 || (!inputs_agree && op.writes.size() > 1)) {
        std::ranges::for_each(op.writes, [&](StorageId storage) { mark(storage); });
    }
}

TensorId compared_tensor(const Run& run, const Op& op) {
    const std::vector<TensorId> produced = produced_tensors(run, op);
    return produced.empty() ? no_id : produced.front();
}

ValueComparison compare_replays(const Replayer& left, const Replayer& right,
                                const std::vector<OpId>& partners, const ReportProgress& progress) {
    ValueComparison values;
    SideBySide both(left, right, values);
    OpId op = 0;
    try {
        for (; op < std::ssize(partners); ++op) {
            progress("Comparing values", static_cast<double>(op) / static_cast<double>(partners.size()));
            both.step(op, partners[op]);
        }
        both.compare_outputs();
    } catch (const ReplayError& error) {
        if (error.cause == ReplayError::Cause::capture) {
            throw;
        }
        values.interruption = error.what();
        values.interrupted_op = std::min(op, static_cast<OpId>(partners.size()) - 1);
    }
    measure(values, left, &right, partners, progress);
    return values;
}

void measure_rounding(ValueComparison& values, const Replayer& left, const ReportProgress& progress) {
    measure(values, left, nullptr, {}, progress);
}

}  // namespace graphstep
