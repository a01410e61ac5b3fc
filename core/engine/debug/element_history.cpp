#include "core/engine/debug/element_history.h"

#include "core/analysis/op_knowledge.h"
#include "core/analysis/slice.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/debugger/geometry.h"
#include "core/engine/debug/probe.h"
#include "core/engine/record/operator_table.h"
#include "core/engine/values/dispatch_state.h"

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
    std::string read(const Replayer& replayer) const {
        return Elements(view_of(replayer.state().memory[element_.storage], element_), "").text(0);
    }

    /// An op may read one view of a storage and write another, which only its schema tells apart.
    std::vector<TensorId> written_by(const Op& op) {
        std::vector<TensorId> written = tensor_ids(op.results);
        const OperatorInfo& info = operators_[debugger_.open().plan().handle(op)];
        for (std::size_t index = 0; index < op.arguments.size(); ++index) {
            if (info.parameters[index].written || info.parameters[index].written_if_flag) {
                std::ranges::copy(tensor_ids(op.arguments[index]), std::back_inserter(written));
            }
        }
        return written;
    }

    /// An unchanged value proves nothing, but if another value would have stayed too, the op was not there.
    bool passes_over(ReplayPosition replay_position) {
        Replayer trial = debugger_.peek(replay_position, progress_.inner());
        Memory& memory = trial.state().memory[element_.storage];
        memory.own();
        {
            const DirectDispatch direct;
            memory.as_bytes()[extent_of(element_).first].bitwise_xor_(1);
        }
        const std::string altered = read(trial);
        trial.step();
        return read(trial) == altered;
    }

    void note_op(ReplayPosition replay_position) {
        const Op& op = run_.ops[replay_position.position];
        if (op.kind != OpKind::work || !op.finished ||
            !std::ranges::binary_search(op.writes, element_.storage)) {
            return;
        }
        for (const TensorId view : written_by(op)) {
            if (const auto index = index_of(run_.tensors[view], element_)) {
                progress_.reach(replay_position);
                const std::string after = value_after(replay_position);
                const bool passed_over = (after == value_ || value_.empty()) &&
                                         writes_selected(debugger_.symbols().operators[op.operator_id]) &&
                                         passes_over(replay_position);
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
    debugger.require_valid(query);
    const Tensor& tensor = debugger.run().tensors[query.tensor];
    const Storage& storage = debugger.run().storage_of(query.tensor);
    if (storage.opaque) {
        throw InputError("the elements of a sparse, nested or quantized tensor have no fixed place");
    }
    if (!std::ranges::equal(index, tensor.sizes,
                            [](std::int64_t at, std::int64_t size) { return at >= 0 && at < size; })) {
        throw InputError("{} is not an element of a tensor of the shape {}", index_text(index),
                         shape_text(tensor.sizes));
    }
    // A kept replay does not begin with what the one before it in the scenario has left.
    const bool lasts = storage.origin != StorageOrigin::created && storage.origin != StorageOrigin::input &&
                       debugger.scenario().inputs.kept_replays.size() < 2;
    return HistoryWalk(debugger, element_of(tensor, index), progress)
        .walk(lasts ? 0 : query.replay, lasts ? debugger.scenario().replays - 1 : query.replay);
}

}  // namespace graphstep
