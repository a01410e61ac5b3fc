#include "core/analysis/repeated_ops.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <span>

#include "core/analysis/invariant_ops.h"

namespace graphstep {
namespace {

class RepeatFinder {
public:
    RepeatFinder(const Symbols& symbols, const Run& run, const std::vector<bool>& may_share)
        : symbols_(symbols),
          run_(run),
          may_share_(may_share),
          found_{std::vector<bool>(run.ops.size()), std::vector<StorageId>(run.storages.size())},
          writers_(run.storages.size()),
          last_write_(run.storages.size(), no_id) {
        std::iota(found_.originals.begin(), found_.originals.end(), 0);
        for (const Op& op : run.ops) {
            std::ranges::for_each(op.writes, [&](StorageId storage) { ++writers_[storage]; });
        }
    }

    RepeatedOps find() && {
        for (OpId id = 0; id < std::ssize(run_.ops); ++id) {
            const Op& op = run_.ops[id];
            const Operator& called = symbols_.operators[op.operator_id];
            const auto is_created = [&](StorageId storage) {
                return run_.storages[storage].origin == StorageOrigin::created;
            };
            if (is_pure(called, op) && has_lasting_results(op)) {
                match(op, id);
            } else if (!called.name.starts_with("aten::") || !std::ranges::all_of(op.writes, is_created)) {
                // The caller's tensors may overlap, and a custom op may write more than it declares.
                candidates_.clear();
            }
            std::ranges::for_each(op.writes, [&](StorageId storage) { last_write_[storage] = id; });
        }
        return std::move(found_);
    }

private:
    /// It makes all that it writes, and nothing writes that again.
    bool has_lasting_results(const Op& op) const {
        return op.kind == OpKind::work && !op.reads.empty() &&
               std::ranges::all_of(op.writes, [&](StorageId storage) {
                   return may_share_[storage] && writers_[storage] == 1 &&
                          run_.storages[storage].origin == StorageOrigin::created;
               });
    }

    void match(const Op& op, OpId id) {
        std::vector<StorageId> reads;
        for (const StorageId storage : op.reads) {
            reads.push_back(found_.originals[storage]);
        }
        std::ranges::sort(reads);
        std::vector<OpId>& alike = candidates_[{op.operator_id, reads}];
        const auto is_repeated = [&](OpId earlier) {
            const Op& other = run_.ops[earlier];
            return other.modes == op.modes && other.writes.size() == op.writes.size() &&
                   std::ranges::all_of(reads,
                                       [&](StorageId storage) { return last_write_[storage] < earlier; }) &&
                   same_arguments(other.arguments, op.arguments);
        };
        // A loop over the slices of one tensor makes many candidates.
        constexpr std::size_t most_compared = 16;
        const auto recent = std::span(alike).last(std::min(alike.size(), most_compared));
        const auto earlier = std::ranges::find_if(recent, is_repeated);
        if (earlier == recent.end()) {
            alike.push_back(id);
            return;
        }
        found_.ops[id] = true;
        for (std::size_t index = 0; index < op.writes.size(); ++index) {
            found_.originals[op.writes[index]] = run_.ops[*earlier].writes[index];
        }
    }

    bool same_arguments(const Argument::List& left, const Argument::List& right) const {
        return std::ranges::equal(left, right, [&](const Argument& one, const Argument& other) {
            if (one.as<Argument::List>() != nullptr && other.as<Argument::List>() != nullptr) {
                return same_arguments(*one.as<Argument::List>(), *other.as<Argument::List>());
            }
            const auto *tensor = one.as<TensorRef>(), *other_tensor = other.as<TensorRef>();
            if (tensor != nullptr && other_tensor != nullptr && tensor->id != no_id &&
                other_tensor->id != no_id) {
                return tensor->requires_grad == other_tensor->requires_grad &&
                       on_original(tensor->id) == on_original(other_tensor->id);
            }
            return one == other && sign_bits(one) == sign_bits(other);
        });
    }

    Tensor on_original(TensorId id) const {
        Tensor tensor = run_.tensors[id];
        tensor.storage = found_.originals[tensor.storage];
        return tensor;
    }

    /// 0.0 and -0.0 are equal, but give other results.
    static std::pair<bool, bool> sign_bits(const Argument& argument) {
        const auto of = [](const auto& variant) {
            const auto* real = std::get_if<double>(&variant);
            const auto* complex = std::get_if<std::complex<double>>(&variant);
            const std::complex<double> number = complex != nullptr ? *complex : real != nullptr ? *real : 0.0;
            return std::pair(std::signbit(number.real()), std::signbit(number.imag()));
        };
        const auto* wrapped = argument.as<WrappedNumber>();
        return wrapped != nullptr ? of(wrapped->value) : of(argument.value);
    }

    const Symbols& symbols_;
    const Run& run_;
    const std::vector<bool>& may_share_;
    RepeatedOps found_;
    /// These two are by storage.
    std::vector<int> writers_;
    std::vector<OpId> last_write_;
    /// By operator and the storages that they read.
    std::map<std::pair<OperatorId, std::vector<StorageId>>, std::vector<OpId>> candidates_;
};

}  // namespace

RepeatedOps find_repeated_ops(const Symbols& symbols, const Run& run, const std::vector<bool>& may_share) {
    return RepeatFinder(symbols, run, may_share).find();
}

}  // namespace graphstep
