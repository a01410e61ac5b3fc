#include <ranges>

#include "core/analysis/tolerance.h"
#include "core/base/text.h"
#include "core/engine/debug/probe.h"
#include "core/engine/debug/searches.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

class MismatchSearch {
public:
    MismatchSearch(Debugger& debugger, std::optional<double> tolerance, const ReportProgress& progress)
        : debugger_(debugger),
          run_(debugger.run()),
          tolerance_(tolerance),
          progress_(debugger, "Looking for a mismatch", progress) {}

    Stop run() {
        std::optional<Stop> stop;
        for (replay_ = 0; !stop && replay_ < debugger_.scenario().replays; ++replay_) {
            diff_ = &debugger_.reference().alignment(replay_);
            for (OpId op = 0; !stop && op < std::ssize(run_.ops); ++op) {
                progress_.reach({replay_, op});
                stop = run_.ops[op].kind == OpKind::work ? test_op(op) : std::nullopt;
            }
            stop = stop ? stop : test_outputs();
        }
        Stop result = stop.value_or(Stop());
        result.untested = untested_;
        return result;
    }

private:
    Probe probe(const Operand& operand) const { return {debugger_, replay_, operand, progress_.inner()}; }
    std::string name_of_op(OpId op) const { return op_text(debugger_.symbols(), run_, op); }
    Cursor cursor_at(OpId op) const { return {replay_, debugger_.outline().node_of_op[op]}; }

    double allowance(TensorId tensor) const {
        return tolerance_.value_or(kernel_allowance(run_.tensors[tensor].dtype));
    }

    std::optional<Stop> test_op(OpId op) {
        const std::vector<Operand> operands = operands_of(debugger_.symbols(), run_, op);
        bool untested = !run_.ops[op].finished || diff_->partners[op] == no_id;
        bool rounded = false;
        for (int index = 0; !untested && index < std::ssize(operands); ++index) {
            const Operand& operand = operands[index];
            // Where the values differ by rounding, so may the indices that a maximum or a sort gives.
            if (!operand.is_output || operand.is_scratch ||
                (rounded && epsilon_of(run_.tensors[operand.tensor].dtype) == 0)) {
                continue;
            }
            Probe result = probe(operand);
            const std::optional<double> error = result.measure(Quantity::relative_error);
            if (error > allowance(operand.tensor)) {
                return explain(op, index,
                               fmt::format("{} {}", result.name(), result.describe(Quantity::error)));
            }
            untested = !error;
            rounded = rounded || error > 0;
        }
        untested_ += untested ? 1 : 0;
        return std::nullopt;
    }

    /// Catches a difference in the last ops, where those have no counterparts.
    std::optional<Stop> test_outputs() {
        const auto end = static_cast<OpId>(run_.ops.size());
        for (const Port& port : run_.outputs) {
            const auto theirs = std::ranges::find(diff_->right.run().outputs, port.name, &Port::name);
            if (end == 0 || theirs == diff_->right.run().outputs.end()) {
                continue;
            }
            Probe output = probe({port.name, port.tensor, end});
            output.counterpart = {theirs->tensor, static_cast<OpId>(diff_->right.run().ops.size())};
            if (output.measure(Quantity::relative_error) > allowance(port.tensor)) {
                const std::string what = fmt::format("{} {}", port.name, output.describe(Quantity::error));
                const OpId producer = producer_of(run_, port.tensor, end);
                return producer != no_id && diff_->partners[producer] == no_id
                           ? blame_unmatched(producer, what)
                           : Stop{cursor_at(producer == no_id ? end - 1 : producer), 0,
                                  fmt::format("Every aligned op matches, yet {}.{}", what,
                                              parting_before(end))};
            }
        }
        return std::nullopt;
    }

    /// A sentence on the last place up to `op` where the two runs' ops differ, if there is one.
    std::string parting_before(OpId op) const {
        for (const Hunk& hunk : diff_->hunks | std::views::reverse) {
            if (hunk.left.first <= op && hunk.kind != Hunk::Kind::equal && hunk.kind != Hunk::Kind::value) {
                const auto [side, first] = diff_->first_op(hunk);
                const Frame* place = side.place(first);
                return fmt::format(" From the replay to the reference, the ops change{}: {}.",
                                   place == nullptr ? "" : " at " + place->short_location(),
                                   diff_->describe(hunk));
            }
        }
        return {};
    }

    /// Goes back along ops that have no counterparts to the first of them.
    Stop blame_unmatched(OpId op, const std::string& consequence) const {
        for (OpId later = no_id; std::exchange(later, op) != op;) {
            for (const TensorId tensor : tensor_ids(run_.ops[later].arguments)) {
                if (const OpId producer = producer_of(run_, tensor, later);
                    producer != no_id && diff_->partners[producer] == no_id) {
                    op = std::min(op, producer);
                }
            }
        }
        const auto hunk =
            std::ranges::upper_bound(diff_->hunks, op, {}, [](const Hunk& one) { return one.left.end; });
        OpRange theirs = hunk == diff_->hunks.end() ? OpRange() : hunk->right;
        while (theirs.size() > 0 && diff_->right.op(theirs.first).kind != OpKind::work) {
            ++theirs.first;
        }
        const std::string instead =
            theirs.size() == 0
                ? ""
                : "; it runs its " + op_text(diff_->right.symbols(), diff_->right.run(), theirs.first) +
                      " there";
        return {
            cursor_at(op), 0,
            fmt::format("The first mismatch comes from {}, which the reference does not run{}. After it, {}.",
                        name_of_op(op), instead, consequence)};
    }

    Stop explain(OpId op, int index, const std::string& what) const {
        const auto because = [&](const std::string& cause) {
            return Stop{cursor_at(op), index,
                        fmt::format("The first mismatch is at {}: its {}. {}", name_of_op(op), what, cause)};
        };
        if (is_edited_at(debugger_.scenario(), {replay_, op + 1})) {
            return because("A what-if is made here.");
        }
        const Op& theirs = diff_->right.op(diff_->partners[op]);
        if (const int constant = compare_ops(run_, run_.ops[op], diff_->right.run(), theirs).constant;
            constant != no_id) {
            return because(
                fmt::format("It takes {}={}, and the reference {}.",
                            debugger_.symbols().operators[run_.ops[op].operator_id].parameters[constant],
                            argument_text(run_, run_.ops[op].arguments[constant]),
                            argument_text(diff_->right.run(), theirs.arguments[constant])));
        }
        std::string otherwise = "Its operands match bit for bit.";
        for (const Operand& operand : operands_of(debugger_.symbols(), run_, op)) {
            if (operand.is_output ||
                !std::ranges::binary_search(run_.ops[op].reads, run_.tensors[operand.tensor].storage)) {
                continue;
            }
            Probe given = probe(operand);
            const std::optional<double> error = given.measure(Quantity::relative_error);
            const OpId producer = producer_of(run_, operand.tensor, op);
            if (error > 0 && producer == no_id) {
                return because(fmt::format("Its {}, which no op of this replay wrote, {}.", given.name(),
                                           given.describe(Quantity::error)));
            }
            if (error > allowance(operand.tensor)) {
                return diff_->partners[producer] == no_id
                           ? blame_unmatched(producer, fmt::format("at {}, the {}", name_of_op(op), what))
                           : because(fmt::format(
                                 "Its {} differs already, although {} matched when it wrote that.{}{}",
                                 given.name(), name_of_op(producer), parting_before(op),
                                 debugger_.scenario().edits.empty() ? ""
                                                                    : " A what-if may have changed it."));
            }
            if (error != 0) {
                otherwise = error ? "Its operands match within the tolerance."
                                  : "Not all its operands could be compared.";
            }
        }
        return because(otherwise);
    }

    Debugger& debugger_;
    const Run& run_;
    std::optional<double> tolerance_;
    SearchProgress progress_;
    int replay_ = 0;
    const RunDiff* diff_ = nullptr;
    int untested_ = 0;
};

}  // namespace

Stop run_to_first_mismatch(Debugger& debugger, std::optional<double> tolerance,
                           const ReportProgress& progress) {
    return debugger.scenario().reference == ReferenceKind::eager
               ? run_to_first_kernel_unlike_eager(debugger, tolerance, progress)
               : MismatchSearch(debugger, tolerance, progress).run();
}

}  // namespace graphstep
