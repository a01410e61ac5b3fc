#pragma once

#include "core/engine/record/operator_table.h"
#include "core/engine/session/process_log.h"

// Follows the views that a program takes of its graphs' outputs. It logs an `OutputRead` when one is read
// after a replay that came later than the view.
namespace graphstep {

/// One graph's outputs. It does not keep them allocated.
class OutputWatch {
public:
    OutputWatch(GraphId graph, const std::vector<at::Tensor>& outputs);

    /// `event` is the number of the `Replay`.
    void note_replay(std::int64_t event) const;
    /// How many tensors on the outputs' memory are not known as taken views.
    std::int64_t other_uses() const;

    /// For a view that no op has shown.
    static void note_view(ProcessLog& log, const at::Tensor& view, StackId taken_at);
    static bool is_taken_view(const at::Tensor& tensor);
    /// For a view that is meant to show every replay's values.
    static void forget_view(const at::Tensor& view);
    /// For a read that no op shows.
    static void note_read(ProcessLog& log, const at::Tensor& tensor);

private:
    GraphId graph_;
    std::vector<c10::weak_intrusive_ptr<c10::StorageImpl>> outputs_;
};

/// What one op does with watched outputs.
class WatchedOp {
public:
    WatchedOp(ProcessLog& log, const OperatorInfo& info, std::span<const c10::IValue> arguments);
    void note_views(std::span<const c10::IValue> results) const;

private:
    ProcessLog& log_;
    /// The watched tensor that the results may be views of.
    const c10::TensorImpl* viewed_ = nullptr;
};

}  // namespace graphstep
