#if GRAPHSTEP_TORCH_DISTRIBUTED

#include "core/engine/distributed/nccl_stream.h"

#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include <map>

#include "core/engine/values/each_tensor.h"

namespace graphstep {
namespace {

class WorkOnStream : public ForwardedWork {
public:
    /// `tensors` stay allocated until the wait, as NCCL's do.
    WorkOnStream(WorkHandle real, c10::Stream stream, std::vector<at::Tensor> tensors)
        : ForwardedWork(std::move(real)), stream_(stream), tensors_(std::move(tensors)) {
        end_.record(stream);
    }

    bool wait(std::chrono::milliseconds timeout) override {
        const bool completed = real_->wait(timeout);
        synchronize();
        return completed;
    }
    void synchronize() override {
        end_.block(c10::impl::VirtualGuardImpl(c10::kCUDA).getStream(stream_.device()));
        const std::scoped_lock lock(mutex_);
        tensors_.clear();
    }
    void blockCurrentStream() override { wait(kNoTimeout); }
    /// A future that knows its device makes the streams of its callbacks and of its `wait` follow this one.
    c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
        auto future = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors(),
                                                               std::vector{stream_.device()});
        real_->getFuture()->addCallback([future, stream = stream_](c10::ivalue::Future& done) {
            const c10::StreamGuard on_stream(stream);
            done.hasError() ? future->setError(done.exception_ptr()) : future->markCompleted(done.value());
        });
        return future;
    }

private:
    c10::Stream stream_;
    c10::Event end_{c10::kCUDA};
    std::vector<at::Tensor> tensors_;
};

c10::Stream stream_of_group(const std::string& group, c10::Device device, bool is_point_to_point) {
    static std::mutex mutex;
    static std::map<std::tuple<std::string, c10::DeviceIndex, bool>, c10::Stream> streams;
    const std::scoped_lock lock(mutex);
    const std::tuple key{group, device.index(), is_point_to_point};
    if (!streams.contains(key)) {
        streams.emplace(key, c10::impl::VirtualGuardImpl(c10::kCUDA).getStreamFromGlobalPool(device, false));
    }
    return streams.at(key);
}

}  // namespace

WorkHandle launch_on_nccl_stream(const c10::OperatorHandle& handle, std::span<const c10::IValue> arguments,
                                 const std::function<WorkHandle()>& launch) {
    std::vector<at::Tensor> tensors;
    for (const c10::IValue& argument : arguments.first(group_position(handle))) {
        each_tensor(argument, [&](const at::Tensor& tensor) { tensors.push_back(tensor); });
    }
    const std::optional<bool> is_asynchronous = async_op_of(handle, arguments);
    if (tensors.empty() || !tensors.front().is_cuda() || is_asynchronous == false) {
        return launch();
    }
    const c10::Device device = tensors.front().device();
    const auto group = arguments[group_position(handle)].toCustomClass<c10d::ProcessGroup>();
    const c10::Stream stream = stream_of_group(group->getGroupName(), device, !is_asynchronous.has_value());
    c10::Event ready(c10::kCUDA);
    ready.record(c10::impl::VirtualGuardImpl(c10::kCUDA).getStream(device));
    ready.block(stream);
    const c10::StreamGuard on_stream(stream);
    const WorkHandle work = launch();
    return work ? WorkHandle(c10::make_intrusive<WorkOnStream>(work, stream, std::move(tensors))) : work;
}

}  // namespace graphstep

#endif
