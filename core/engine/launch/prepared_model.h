#pragma once

#include <filesystem>
#include <mutex>

#include "core/analysis/run_edits.h"
#include "core/engine/launch/launcher.h"
#include "core/engine/record/recording.h"

namespace graphstep {

struct PrepareOptions {
    /// How many of the run's outputs the model returned. In training, gradients follow them.
    int outputs = 0;
    int gradients = 0;
    /// Where the backward pass begins, or `no_id` for inference.
    OpId backward_op = no_id;
    /// The outputs' gradients, as the recorded backward pass was given them.
    std::vector<at::Tensor> seeds;
    bool fold_batch_norm = false;
    /// The most streams on a GPU; 0 for as many as the graph can use.
    int streams = 0;
    bool copy_outputs = true;
};

/// What one forward pass leaves for its backward pass.
struct SavedValues {
    std::vector<at::Tensor> tensors;
};

/// A captured call, launched on the model's own memory. Any thread may call it.
class PreparedModel {
public:
    /// `capture` must outlive it, and `captured` is the recording of its captured run.
    PreparedModel(const Capture& capture, const Recording& captured, PrepareOptions options);

    /// Throws `InputError` unless the inputs have the recorded shapes, dtypes and devices.
    std::pair<std::vector<at::Tensor>, std::shared_ptr<SavedValues>> forward(std::vector<at::Tensor> inputs);
    /// Gradients that depend only on seeds which are not `given` are undefined. `saved` is used up unless
    /// it is to be `retained`.
    std::vector<at::Tensor> backward(const std::vector<std::optional<at::Tensor>>& given,
                                     const std::shared_ptr<SavedValues>& saved, bool retained);

    /// The storage that was the tensor's memory at capture, or `no_id` if that was none of the run's state.
    StorageId state_storage(const at::Tensor& tensor) const;
    /// Goes on with other memory, starting at each tensor, for some of the state. Weights are folded again.
    void move_state(const std::vector<std::pair<StorageId, at::Tensor>>& moves);

    StorageId input_storage(int port) const;
    StorageId output_storage(int port) const;
    bool backward_reads(StorageId storage) const;
    bool forward_writes(StorageId storage) const { return forward_writes_.at(storage); }
    int folded_norms() const { return folded_norms_; }
    /// The state that ops read as recorded, but no longer once batch norms are folded.
    std::vector<StorageId> folded_storages() const;
    /// Saves the run as it is launched, with its folded weights.
    void save_rewritten(const std::filesystem::path& file) const;

private:
    struct Pass {
        Run run;
        /// For a backward pass, by gradient: no seed that is given reaches it.
        std::vector<bool> silent;
        std::optional<ReplayPlan> plan;
        std::unique_ptr<Launcher> launcher;
    };

    void build();
    std::vector<TensorId> seed_tensors(Run& run);
    void start(Pass& pass);
    Pass& backward_pass(const std::vector<bool>& given);
    void require_recorded_form(const std::vector<at::Tensor>& inputs) const;
    void vacate(const std::shared_ptr<SavedValues>& next);

    const Capture& capture_;
    /// The capture's symbols, with `aten::zero_` added.
    Symbols symbols_;
    PrepareOptions options_;
    Run recorded_;
    LiveState live_;
    ska::flat_hash_map<const void*, StorageId> storage_at_;
    std::mutex mutex_;

    Run backward_run_;
    int saved_count_ = 0;
    /// With the folded weights and the unused seeds.
    RunState state_;
    int folded_norms_ = 0;
    std::vector<bool> forward_writes_;
    std::vector<bool> backward_reads_;
    Pass forward_;
    /// By which seeds are given.
    std::map<std::vector<bool>, Pass> backward_;
    /// On a GPU, the saved tensors that still lie in the graphs' own memory.
    std::weak_ptr<SavedValues> resident_;
};

}  // namespace graphstep
