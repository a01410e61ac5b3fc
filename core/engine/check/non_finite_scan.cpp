#include "core/engine/check/non_finite_scan.h"

#include <spdlog/spdlog.h>

#include <cmath>
#include <set>

#include "core/analysis/op_knowledge.h"
#include "core/engine/values/each_tensor.h"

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

    std::vector<NonFiniteTrace> trace(const std::vector<Port>& ports) && {
        while (!replayer_.at_end()) {
            step();
        }
        std::vector<NonFiniteTrace> traces;
        for (const Port& port : ports) {
            const Mark& mark = marks_[run_.tensors[port.tensor].storage];
            NonFiniteTrace& trace = traces.emplace_back(count_non_finite(replayer_.value(port.tensor)));
            std::ranges::for_each(mark.sources,
                                  [&](std::size_t source) { trace.sources.push_back(sources_[source]); });
            std::ranges::for_each(mark.inputs,
                                  [&](std::size_t input) { trace.inputs.push_back(inputs_[input]); });
        }
        return traces;
    }

private:
    struct Mark {
        /// It may hold a value that is not finite, so its views have to be looked at.
        bool suspect = false;
        /// The sources and the inputs that such values descend from. Without any they come from constants.
        std::set<std::size_t> sources;
        std::set<std::size_t> inputs;
        /// An op of this run has put such values there.
        bool is_written = false;

        void add(const Mark& other) {
            sources.insert(other.sources.begin(), other.sources.end());
            inputs.insert(other.inputs.begin(), other.inputs.end());
        }
    };

    void step() {
        const OpId id = replayer_.position();
        const Op& op = run_.ops[id];
        if (op.kind != OpKind::work || !op.finished) {
            replayer_.step();
            return;
        }
        NonFiniteCounts given;
        Mark ancestors;
        look_at_operands(id, given, ancestors);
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
        if (ancestors.sources.empty() && (makes_nan || makes_infinity) && sources_.size() < most_sources) {
            ancestors.sources.insert(sources_.size());
            sources_.push_back({id, made.nans, made.infinities, given.infinities > 0});
        }
        for (const StorageId storage : holders) {
            marks_[storage].suspect = marks_[storage].is_written = true;
            marks_[storage].add(ancestors);
        }
    }

    void look_at_operands(OpId id, NonFiniteCounts& given, Mark& ancestors) {
        const Op& op = run_.ops[id];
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
                if (Mark& mark = marks_[storage];
                    !mark.is_written && mark.inputs.empty() && inputs_.size() < most_sources) {
                    mark.inputs.insert(inputs_.size());
                    inputs_.push_back({storage, id, counts});
                }
                ancestors.add(marks_[storage]);
            }
        });
    }

    Replayer replayer_;
    const Run& run_;
    std::vector<Mark> marks_;
    std::vector<NonFiniteSource> sources_;
    std::vector<NonFiniteInput> inputs_;
};

}  // namespace

std::vector<NonFiniteSource> scan_for_non_finite(Replayer replayer) {
    return Scan(std::move(replayer)).run();
}

std::vector<NonFiniteTrace> trace_non_finite(Replayer replayer, const std::vector<Port>& ports) {
    return Scan(std::move(replayer)).trace(ports);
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
