#pragma once

#include <functional>
#include <memory>
#include <span>

#include "core/engine/record/operator_table.h"

// Finding views of a graph's outputs that are taken after one replay and read after a later one.
namespace graphstep {

/// Watches one graph's outputs, without keeping them allocated.
class OutputWatch : public std::enable_shared_from_this<OutputWatch> {
public:
    /// Both are called on the thread of an op. Places are numbers of the listener's choosing.
    struct Listener {
        std::function<int()> current_place;
        std::function<void(int taken_at)> on_stale_read;
    };

    OutputWatch(const std::vector<at::Tensor>& outputs, Listener listener);

    /// Every view that has been taken since the first replay is stale from now on.
    void note_replay();
    /// For a view that no op has shown.
    static void note_view(const at::Tensor& view, int taken_at);
    static bool is_taken_view(const at::Tensor& tensor);
    /// For a view that is meant to show every replay's values.
    static void forget_view(const at::Tensor& view);
    /// For a read that no op shows.
    static void note_read(const at::Tensor& tensor);

    const Listener& listener() const { return listener_; }

private:
    std::vector<c10::weak_intrusive_ptr<c10::StorageImpl>> outputs_;
    Listener listener_;
};

/// What one op does with watched outputs.
class WatchedOp {
public:
    WatchedOp(const OperatorInfo& info, std::span<const c10::IValue> arguments);
    void note_views(std::span<const c10::IValue> results) const;

private:
    /// The watched tensor that the results may be views of.
    const c10::TensorImpl* viewed_ = nullptr;
};

}  // namespace graphstep
