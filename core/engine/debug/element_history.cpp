#include "core/engine/debug/element_history.h"

#include "core/analysis/op_knowledge.h"
#include "core/analysis/slice.h"
#include "core/debugger/geometry.h"
#include "core/engine/debug/contributions.h"
#include "core/engine/debug/probe.h"

namespace graphstep {
namespace {

class HistoryWalk {
public:
    HistoryWalk(Debugger& debugger, const Tensor& element, const ReportProgress& progress)
        : debugger_(debugger),
          run_(debugger.run()),
          element_(element),
          progress_(debugger, "Following the element", progress) {}

    ElementHistory walk(int first_replay, int last_replay) && {
        try {
            if (run_.storages[element_.storage].origin != StorageOrigin::created) {
                history_.initial = value_ = read(debugger_.with_inputs_of(first_replay));
            }
            for (int replay = first_replay; replay <= last_replay; ++replay) {
                note_edits({replay, 0});
                for (OpId op = 0; op < std::ssize(run_.ops); ++op) {
                    note_op({replay, op});
                    note_edits({replay, op + 1});
                }
            }
        } catch (const ReplayError& error) {
            history_.interruption = error.what();
        }
        return std::move(history_);
    }

private:
    std::string read(const Replayer& replayer) const { return text_at(replayer, element_); }

    void note_op(ReplayPosition replay_position) {
        const Op& op = run_.ops[replay_position.position];
        if (op.kind != OpKind::work || !op.finished ||
            !std::ranges::binary_search(op.writes, element_.storage)) {
            return;
        }
        for (const TensorId view : written_tensors(op, operators_[debugger_.open().plan().handle(op)])) {
            if (const auto index = index_of(run_.tensors[view], element_)) {
                progress_.reach(replay_position);
                const std::string after = value_after(replay_position);
                const bool passed_over =
                    (after == value_ || value_.empty()) &&
                    writes_selected(debugger_.symbols().operators[op.operator_id]) &&
                    passes_over(debugger_.peek(replay_position, progress_.inner()), element_);
                history_.writes.push_back({replay_position.replay, replay_position.position, false, view,
                                           *index, value_, passed_over ? value_ : after, passed_over});
                value_ = history_.writes.back().after;
                return;
            }
        }
    }

    std::string value_after(ReplayPosition replay_position) {
        const ReplayPosition next{replay_position.replay, replay_position.position + 1};
        if (!is_edited_at(debugger_.scenario(), next)) {
            return read(debugger_.peek(next, progress_.inner()));
        }
        Replayer unedited = debugger_.peek(replay_position, progress_.inner());
        unedited.step();
        return read(unedited);
    }

    /// Edits at one position show as one, since only their joint result is ever seen.
    void note_edits(ReplayPosition replay_position) {
        for (const Edit& edit : debugger_.scenario().edits) {
            const Tensor& whole = run_.tensors[edit.target.tensor];
            if (edit.target.replay_position() == replay_position &&
                index_of(slice_of(whole, parse_slice(edit.target.slice, whole.sizes)), element_)) {
                const std::string before =
                    std::exchange(value_, read(debugger_.peek(replay_position, progress_.inner())));
                history_.writes.push_back({replay_position.replay, replay_position.position - 1, true,
                                           edit.target.tensor, *index_of(whole, element_), before, value_});
                return;
            }
        }
    }

    Debugger& debugger_;
    const Run& run_;
    Tensor element_;
    SearchProgress progress_;
    OperatorTable operators_;
    ElementHistory history_;
    /// Empty while the memory is unfilled.
    std::string value_;
};

}  // namespace

ElementHistory element_history(Debugger& debugger, const TensorQuery& query,
                               const std::vector<std::int64_t>& index, const ReportProgress& progress) {
    debugger.require_element(query, index);
    const Tensor& tensor = debugger.run().tensors[query.tensor];
    const Storage& storage = debugger.run().storage_of(query.tensor);
    // A kept replay does not begin with what the one before it in the scenario has left.
    const bool lasts = storage.origin != StorageOrigin::created && storage.origin != StorageOrigin::input &&
                       debugger.scenario().inputs.kept_replays.size() < 2;
    return HistoryWalk(debugger, element_of(tensor, index), progress)
        .walk(lasts ? 0 : query.replay, lasts ? debugger.scenario().replays - 1 : query.replay);
}

}  // namespace graphstep
