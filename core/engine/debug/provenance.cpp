#include "core/engine/debug/provenance.h"

#include <cmath>

#include "core/analysis/run_edits.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/debugger/geometry.h"
#include "core/engine/debug/contributions.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

constexpr std::size_t most_steps = 500;

/// State that no op of the run writes.
std::vector<bool> weights_of(const Run& run) {
    std::vector<bool> is_weight = written_storages(run);
    for (std::size_t id = 0; id < is_weight.size(); ++id) {
        is_weight[id] = !is_weight[id] && run.storages[id].origin != StorageOrigin::input &&
                        run.storages[id].origin != StorageOrigin::created;
    }
    return is_weight;
}

class ProvenanceWalk {
public:
    ProvenanceWalk(Debugger& debugger, const ProvenanceRequest& request, const ReportProgress& progress)
        : debugger_(debugger),
          run_(debugger.run()),
          is_weight_(weights_of(run_)),
          progress_([this, &progress](const std::string& /*stage*/, double /*fraction*/) {
              progress("Following the value back",
                       1 - static_cast<double>(position_) / static_cast<double>(run_.ops.size()));
          }),
          position_(request.query.position),
          tensor_(request.query.tensor),
          index_(request.index) {
        request.kept_replay > 0 ? enter_kept_replay(request.kept_replay) : enter_replay(request.query.replay);
    }

    Provenance walk() && {
        while (found_.origin.empty()) {
            if (found_.steps.size() == most_steps) {
                found_.origin = fmt::format(
                    "It was followed through {} ops. Go on from an operand of the last.", most_steps);
            } else if (is_edited()) {
                found_.origin = "A what-if put it there.";
            } else if (position_ == 0) {
                leave_replay();
            } else {
                look_at_op(--position_);
            }
        }
        return std::move(found_);
    }

private:
    Tensor element() const { return element_of(run_.tensors[tensor_], index_); }

    void enter_replay(int replay) {
        const std::vector<std::int64_t>& kept = debugger_.scenario().inputs.kept_replays;
        replay_ = replay;
        kept_replay_ = replay < std::ssize(kept) ? kept[replay] : 0;
        own_stepper_.reset();
    }

    void enter_kept_replay(std::int64_t number) {
        replay_ = no_id;
        kept_replay_ = number;
        own_stepper_.emplace(ReplayHooks{[this, number](int /*replay*/, const Replayer* /*previous*/) {
            return debugger_.open().start_replay(number);
        }});
        own_stepper_->set_budget(debugger_.scenario().budget_bytes / 2);
    }

    Replayer at(OpId position) {
        return own_stepper_ ? own_stepper_->seek({0, position}, progress_)
                            : debugger_.seek({replay_, position}, progress_);
    }

    bool is_edited() const {
        return std::ranges::any_of(debugger_.scenario().edits, [&](const Edit& edit) {
            const Tensor& whole = run_.tensors[edit.target.tensor];
            return edit.target.replay_position() == ReplayPosition{replay_, position_} &&
                   index_of(slice_of(whole, parse_slice(edit.target.slice, whole.sizes)), element());
        });
    }

    void look_at_op(OpId id) {
        const Op& op = run_.ops[id];
        const Tensor wanted = element();
        if (op.kind == OpKind::view || !op.finished ||
            !std::ranges::binary_search(op.writes, wanted.storage)) {
            return;
        }
        if (op.kind == OpKind::allocation) {
            found_.origin =
                fmt::format("No op has written it since {} allocated it, so on a GPU it could be anything.",
                            op_text(debugger_.symbols(), run_, id));
            return;
        }
        const OperatorInfo& info = operators_[debugger_.open().plan().handle(op)];
        for (const TensorId view : written_tensors(op, info)) {
            if (const std::optional<std::vector<std::int64_t>> index = index_of(run_.tensors[view], wanted)) {
                return follow_op(id, info, view, *index);
            }
        }
    }

    void follow_op(OpId id, const OperatorInfo& info, TensorId view, const std::vector<std::int64_t>& index) {
        const Tensor written = element_of(run_.tensors[view], index);
        const Replayer before = at(id);
        Replayer after = before;
        after.step();
        const std::string text = text_at(after, written);
        // An index or a mask has chosen other elements.
        if ((writes_selected(info.description) || info.description.kernel) && before.has_value(view) &&
            text_at(before, written) == text && passes_over(before, written)) {
            return;
        }
        const double value = number_at(after, written);
        const std::vector<WeighedContribution> causes =
            contributions_to(before, info, {view, index, value}, is_weight_, progress_);
        ProvenanceStep& step = found_.steps.emplace_back(replay_, kept_replay_, id, view, index, text);
        std::ranges::transform(causes, std::back_inserter(step.contributions),
                               &WeighedContribution::contribution);

        const std::string name = op_text(debugger_.symbols(), run_, id);
        const bool has_operands = !run_.ops[id].reads.empty();
        if (!std::isfinite(value) && has_operands &&
            (causes.empty() || std::isfinite(causes.front().value))) {
            found_.origin = fmt::format("The {} is made by {}, whose tensors are finite there.",
                                        std::isnan(value) ? "NaN" : "infinity", name);
        } else if (causes.empty()) {
            found_.origin =
                run_.ops[id].generator != no_id ? fmt::format("It is drawn at random by {}.", name)
                : has_operands
                    ? fmt::format("It is made by {}. No element of an operand was found to change it.", name)
                    : fmt::format("It is a constant of {}.", name);
        } else {
            tensor_ = causes.front().contribution.tensor;
            index_ = causes.front().contribution.index;
        }
    }

    void leave_replay() {
        const StorageId id = run_.tensors[tensor_].storage;
        const Storage& storage = run_.storages[id];
        if (storage.origin == StorageOrigin::created) {
            found_.origin = "No op has written it.";
            return;
        }
        const std::string began = beginning_text(id);
        const auto end = static_cast<OpId>(run_.ops.size());
        if (kept_replay_ > 0) {
            const ReplayStart start = debugger_.open().start_of(kept_replay_);
            const auto stored = std::ranges::find(start.memory, id, &StartingValue::storage);
            const StartingValue value = stored != start.memory.end() ? *stored : StartingValue();
            if (const std::int64_t earlier = value.written_by_replay; earlier > 0 && earlier < kept_replay_) {
                if (debugger_.open().has_kept_replay(earlier)) {
                    enter_kept_replay(earlier);
                    position_ = end;
                } else {
                    found_.origin = fmt::format(
                        "{} Replay {} left it there, and was not kept; --keep-replays {} keeps it.", began,
                        earlier, earlier);
                }
            } else {
                found_.origin = value.written_at.file.empty()
                                    ? began
                                    : fmt::format("{} The program last wrote that tensor at {}.", began,
                                                  value.written_at.short_location());
            }
        } else if (replay_ > 0 && storage.origin == StorageOrigin::state && !is_weight_[id]) {
            enter_replay(replay_ - 1);
            position_ = end;
        } else {
            found_.origin = began;
        }
    }

    /// Names the element in the tensor that the user knows, and not in some view of that.
    std::string beginning_text(StorageId id) {
        const Tensor wanted = element();
        const std::string& name = run_.storages[id].name;
        const auto first = std::ranges::find(run_.tensors, id, &Tensor::storage);
        const std::optional<std::vector<std::int64_t>> index = index_of(*first, wanted);
        return fmt::format("{}{} is {} when {} begins.", name.empty() ? "An unnamed tensor's element " : name,
                           index_text(index.value_or(index_)), text_at(at(0), wanted),
                           kept_replay_ > 0 ? fmt::format("replay {}", kept_replay_) : "the replay");
    }

    Debugger& debugger_;
    const Run& run_;
    const std::vector<bool> is_weight_;
    const ReportProgress progress_;
    OperatorTable operators_;
    /// For a kept replay that the scenario does not have.
    std::optional<Stepper> own_stepper_;
    int replay_ = 0;
    std::int64_t kept_replay_ = 0;
    OpId position_;
    TensorId tensor_;
    std::vector<std::int64_t> index_;
    Provenance found_;
};

}  // namespace

Provenance provenance_of(Debugger& debugger, const ProvenanceRequest& request,
                         const ReportProgress& progress) {
    debugger.require_element(request.query, request.index);
    return ProvenanceWalk(debugger, request, progress).walk();
}

}  // namespace graphstep
