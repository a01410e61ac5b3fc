#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/distributed/c10d/Work.hpp>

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
    void abort() override { real_->abort(); }

protected:
    WorkHandle real_;
};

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
