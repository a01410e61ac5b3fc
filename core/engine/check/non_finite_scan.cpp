#include "core/engine/check/non_finite_scan.h"

#include <spdlog/spdlog.h>

#include <cmath>
#include <set>

#include "core/analysis/op_knowledge.h"
#include "core/engine/values/each_tensor.h"
#include "core/engine/values/non_finite.h"

namespace graphstep {
namespace {

constexpr std::size_t most_sources = 100;

void add_constants(const Argument& argument, NonFiniteCounts& counts) {
    const auto* wrapped = argument.as<WrappedNumber>();
    if (const double* number =
            wrapped != nullptr ? std::get_if<double>(&wrapped->value) : argument.as<double>()) {
        counts.nans += std::isnan(*number) ? 1 : 0;
        counts.infinities += std::isinf(*number) ? 1 : 0;
    } else if (const auto* list = argument.as<Argument::List>()) {
        std::ranges::for_each(*list, [&](const Argument& element) { add_constants(element, counts); });
    }
}

class Scan {
public:
    explicit Scan(Replayer start)
        : replayer_(std::move(start)), run_(replayer_.plan().run()), marks_(run_.storages.size()) {
        for (std::size_t id = 0; id < marks_.size(); ++id) {
            marks_[id].suspect = run_.storages[id].origin != StorageOrigin::created;
        }
    }

    std::vector<NonFiniteSource> run() && {
        try {
            while (!replayer_.at_end()) {
                step();
            }
            for (const Port& port : run_.outputs) {
                const Mark& mark = marks_[run_.tensors[port.tensor].storage];
                if (!mark.sources.empty() && count_non_finite(replayer_.value(port.tensor)).any()) {
                    std::ranges::for_each(
                        mark.sources, [&](std::size_t source) { sources_[source].reaches_output = true; });
                }
            }
        } catch (const ReplayError& error) {
            spdlog::debug("the search for NaN stopped: {}", error.what());
        }
        return std::move(sources_);
    }

private:
    struct Mark {
        /// It may hold a value that is not finite, so its views have to be looked at.
        bool suspect = false;
        /// The sources that such values descend from. Without any they come from constants or inputs.
        std::set<std::size_t> sources;
    };

    void step() {
        const OpId id = replayer_.position();
        const Op& op = run_.ops[id];
        if (op.kind != OpKind::work || !op.finished) {
            replayer_.step();
            return;
        }
        NonFiniteCounts given;
        std::set<std::size_t> ancestors;
        look_at_operands(op, given, ancestors);
        replayer_.step();

        NonFiniteCounts made;
        std::vector<StorageId> holders;
        const std::vector<TensorId> produced = produced_tensors(run_, op);
        const OpFacts& facts = facts_of(replayer_.plan().symbols().operators[op.operator_id]);
        for (std::size_t index = 0; index < produced.size(); ++index) {
            if (const NonFiniteCounts counts = count_non_finite(replayer_.value(produced[index]));
                counts.any()) {
                holders.push_back(run_.tensors[produced[index]].storage);
                if (index == 0 || !facts.has_scratch_results) {
                    made.nans += counts.nans;
                    made.infinities += counts.infinities;
                }
            }
        }
        const bool makes_nan = made.nans > 0 && given.nans == 0;
        const bool makes_infinity = made.infinities > 0 && !given.any();
        if (ancestors.empty() && (makes_nan || makes_infinity) && sources_.size() < most_sources) {
            ancestors.insert(sources_.size());
            sources_.push_back({id, made.nans, made.infinities, given.infinities > 0});
        }
        for (const StorageId storage : holders) {
            marks_[storage].suspect = true;
            marks_[storage].sources.insert(ancestors.begin(), ancestors.end());
        }
    }

    void look_at_operands(const Op& op, NonFiniteCounts& given, std::set<std::size_t>& ancestors) const {
        std::ranges::for_each(op.arguments,
                              [&](const Argument& argument) { add_constants(argument, given); });
        for_each_tensor(op.arguments, [&](const TensorRef& tensor) {
            const StorageId storage = run_.tensors[tensor.id].storage;
            if (!marks_[storage].suspect || !std::ranges::binary_search(op.reads, storage) ||
                !replayer_.has_value(tensor.id)) {
                return;
            }
            if (const NonFiniteCounts counts = count_non_finite(replayer_.value(tensor.id)); counts.any()) {
                given.nans += counts.nans;
                given.infinities += counts.infinities;
                ancestors.insert(marks_[storage].sources.begin(), marks_[storage].sources.end());
            }
        });
    }

    Replayer replayer_;
    const Run& run_;
    std::vector<Mark> marks_;
    std::vector<NonFiniteSource> sources_;
};

}  // namespace

std::vector<NonFiniteSource> scan_for_non_finite(Replayer replayer) {
    return Scan(std::move(replayer)).run();
}

bool may_make_non_finite(const Op& op, std::span<const c10::IValue> results) {
    if (op.kind != OpKind::work) {
        return false;
    }
    bool has_tensor = false;
    bool is_finite = true;
    for (const c10::IValue& result : results) {
        each_tensor(result, [&](const at::Tensor& tensor) {
            has_tensor = true;
            is_finite = is_finite && surely_finite(tensor);
        });
    }
    return has_tensor ? !is_finite : !op.writes.empty();
}

}  // namespace graphstep
