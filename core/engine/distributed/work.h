#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/distributed/c10d/Work.hpp>

#include <span>
#include <thread>

// What torch.distributed's operators return, for kernels that stand in for theirs.
namespace graphstep {

using WorkHandle = c10::intrusive_ptr<c10d::Work>;

class FinishedWork : public c10d::Work {
public:
    FinishedWork(std::vector<at::Tensor> outputs, int source)
        : outputs_(std::move(outputs)), source_(source) {
        finish();
    }
    int sourceRank() const override { return source_; }
    std::vector<at::Tensor> result() override { return outputs_; }
    c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
        auto future = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors());
        future->markCompleted(outputs_);
        return future;
    }

private:
    std::vector<at::Tensor> outputs_;
    int source_;
};

/// Does all that the real work does, but for what a subclass overrides.
class ForwardedWork : public c10d::Work {
public:
    explicit ForwardedWork(WorkHandle real) : real_(std::move(real)) {}

    bool wait(std::chrono::milliseconds timeout) override { return real_->wait(timeout); }
    c10::intrusive_ptr<c10::ivalue::Future> getFuture() override { return real_->getFuture(); }
    bool isCompleted() override { return real_->isCompleted(); }
    bool isSuccess() const override { return real_->isSuccess(); }
    std::exception_ptr exception() const override { return real_->exception(); }
    int sourceRank() const override { return real_->sourceRank(); }
    std::vector<at::Tensor> result() override { return real_->result(); }
    void synchronize() override { real_->synchronize(); }
    void blockCurrentStream() override { real_->blockCurrentStream(); }
    void abort() override { real_->abort(); }

protected:
    WorkHandle real_;
};

/// The arguments before it are the outputs and the inputs, or tensors that are both.
inline int group_position(const c10::OperatorHandle& handle) {
    return handle.schema().argumentIndexWithName("process_group").value_or(0);
}

/// Empty for a send and a receive, which have no such argument and are always asynchronous.
inline std::optional<bool> async_op_of(const c10::OperatorHandle& handle,
                                       std::span<const c10::IValue> arguments) {
    const std::optional<int> position = handle.schema().argumentIndexWithName("async_op");
    return position ? std::optional(arguments[*position].toBool()) : std::nullopt;
}

/// Waits for a few seconds at most. A longer wait could deadlock ranks that have other work to do first.
inline bool ends_soon(c10d::Work& work) {
    using namespace std::chrono_literals;
    const auto limit = std::chrono::steady_clock::now() + 5s;
    while (!work.isCompleted() && std::chrono::steady_clock::now() < limit) {
        std::this_thread::sleep_for(20us);
    }
    return work.isCompleted();
}

/// Null for an operator that returns none, and when NCCL has ordered the call on the current stream.
inline WorkHandle returned_work(const c10::OperatorHandle& handle, const torch::jit::Stack& stack) {
    return !handle.schema().returns().empty() && stack.back().isCustomClass()
               ? stack.back().toCustomClass<c10d::Work>()
               : WorkHandle();
}

/// An operator returns nothing, or its work, or its first argument and its work.
inline void push_collective_results(const c10::OperatorHandle& handle, const c10::IValue& first,
                                    const WorkHandle& work, torch::jit::Stack& stack) {
    if (handle.schema().returns().size() > 1) {
        stack.push_back(first);
    }
    if (!handle.schema().returns().empty()) {
        stack.emplace_back(work);
    }
}

}  // namespace graphstep
