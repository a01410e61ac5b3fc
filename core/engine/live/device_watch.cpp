#include "core/engine/live/device_watch.h"

#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "core/engine/live/op_log.h"
#include "core/engine/values/device.h"
#include "core/engine/values/memory.h"
#include "core/engine/values/own_work.h"

namespace graphstep {
namespace {

std::atomic<DeviceWatch*> latest_watch = nullptr;
/// The allocator gives these under its own lock, and then calls the trace hook on the same thread.
thread_local BlockInfo latest_block;
thread_local DeviceWatch::HeldWaits* held_waits = nullptr;
thread_local DeviceWatch::StreamWaitListener* stream_wait_listener = nullptr;

c10::impl::VirtualGuardImpl cuda_guard() {
    return {c10::kCUDA};
}

}  // namespace

DeviceWatch* DeviceWatch::current() {
    DeviceWatch* const watch = latest_watch;
    return watch != nullptr && watch->is_current() ? watch : nullptr;
}

DeviceWatch& DeviceWatch::start(ProcessLog& log) {
    if (current() == nullptr) {
        latest_watch = new DeviceWatch(log);
        log.keep_in_file();
    }
    log_every_op();
    return *latest_watch;
}

DeviceWatch::StreamWaitListener::StreamWaitListener(std::function<void(StreamId)> on_wait)
    : on_wait_(std::move(on_wait)), outer_(std::exchange(stream_wait_listener, this)) {}

DeviceWatch::StreamWaitListener::~StreamWaitListener() {
    stream_wait_listener = outer_;
}

bool DeviceWatch::watches_this_thread() const {
    return !Unwatched::is_under_way() && is_current();
}

void DeviceWatch::watch_gpu() {
    if (gpu_ == nullptr) {
        Gpu& gpu = require_gpu();
        gpu.on_allocation([](const BlockInfo& block) { latest_block = block; });
        gpu_ = &gpu;
    }
    reclaim_hooks();
}

void DeviceWatch::reclaim_hooks() {
    if (gpu_ != nullptr) {
        listen_to_gpu_trace(*this);
    }
}

StreamId DeviceWatch::stream_id(std::uintptr_t handle, int device) {
    const std::scoped_lock lock(mutex_);
    const auto [known, is_new] = streams_.try_emplace({handle, handle == 0 ? device : 0});
    return is_new ? known->second = log.add_stream({device, handle == 0}) : known->second;
}

StreamId DeviceWatch::stream_on_current_device(std::uintptr_t handle) {
    return stream_id(handle, cuda_guard().getDevice().index());
}

StreamId DeviceWatch::stream_id(c10::Stream stream) {
    Gpu* const gpu = gpu_;
    return gpu == nullptr || stream.device_type() != c10::kCUDA
               ? no_id
               : stream_id(
                     reinterpret_cast<std::uintptr_t>(gpu->handle_of(stream.device_index(), stream.id())),
                     stream.device_index());
}

std::pair<StreamId, GraphId> DeviceWatch::launch_target(c10::Device device) {
    Gpu* const gpu = gpu_;
    if (gpu == nullptr || !device.is_cuda()) {
        return {no_id, no_id};
    }
    const c10::Stream stream = cuda_guard().getStream(device);
    const StreamId id = stream_id(stream);
    if (const std::scoped_lock lock(mutex_); captures_.empty()) {
        return {id, no_id};
    }
    const std::uint64_t capture = gpu->capture_state(gpu->handle_of(stream.device_index(), stream.id())).id;
    const std::scoped_lock lock(mutex_);
    const auto found = captures_.find(capture);
    return {id, found == captures_.end() ? no_id : found->second};
}

std::pair<const std::uintptr_t, DeviceWatch::Block>* DeviceWatch::block_of(const at::Tensor& tensor) {
    const auto start = reinterpret_cast<std::uintptr_t>(tensor.storage().data());
    auto entry = blocks_.upper_bound(start);
    if (entry == blocks_.begin()) {
        return nullptr;
    }
    const Block& block = (--entry)->second;
    // The virtual GPU's kernels work on host tensors that lie in the device's memory.
    const bool holds_it = start < entry->first + block.bytes && (tensor.is_cuda() || !block.is_on_device);
    return holds_it && !(block.pinned && block.pinned->expired()) ? &*entry : nullptr;
}

ByteRange DeviceWatch::range_of(const at::Tensor& tensor) {
    ByteRange range{0,
                    reinterpret_cast<std::intptr_t>(tensor.storage().data()) +
                        tensor.storage_offset() * tensor.element_size(),
                    static_cast<std::int64_t>(at::detail::computeStorageNbytes(
                        tensor.sizes(), tensor.strides(), tensor.itemsize()))};
    std::unique_lock lock(mutex_);
    const auto* const entry = block_of(tensor);
    if (entry == nullptr) {
        return range;
    }
    range.allocation = entry->second.id;
    range.offset -= static_cast<std::int64_t>(entry->first);
    lock.unlock();
    if (range.bytes > 0 && tensor.sizes().size() <= most_logged_dims) {
        range.element_bytes = static_cast<int>(tensor.element_size());
        range.sizes = std::span(tensor.sizes().data(), tensor.sizes().size());
        range.strides = std::span(tensor.strides().data(), tensor.strides().size());
    }
    return range;
}

void DeviceWatch::note_allocation(Allocate allocate, const c10::Storage* pinned) {
    std::unique_lock lock(mutex_);
    allocate.allocation = ++allocations_;
    const auto earlier = blocks_.extract(allocate.address);
    blocks_.try_emplace(allocate.address, allocate.allocation, allocate.bytes, allocate.stream != no_id,
                        pinned != nullptr ? std::optional(pinned->getWeakStorageImpl()) : std::nullopt);
    lock.unlock();
    if (earlier) {
        log.append(Free{earlier.mapped().id}, no_id);
    }
    log.append(allocate);
}

void DeviceWatch::note_if_pinned(const at::Tensor& tensor) {
    const OwnWork unlogged;
    if (gpu_ != nullptr && tensor.is_cpu() && range_of(tensor).allocation == 0 &&
        at::globalContext().isPinnedPtr(tensor.storage().data(), c10::kCUDA)) {
        const c10::Storage& storage = tensor.storage();
        note_allocation({.address = reinterpret_cast<std::uintptr_t>(storage.data()),
                         .bytes = static_cast<std::int64_t>(storage.nbytes())},
                        &storage);
    }
}

void DeviceWatch::note_uninitialized(const at::Tensor& tensor) {
    if (!tensor.is_cuda() || is_opaque(tensor) || tensor.numel() == 0) {
        return;
    }
    std::unique_lock lock(mutex_);
    if (auto* const entry = block_of(tensor)) {
        entry->second.is_from_empty = true;
        const Uninitialized memory{entry->second.id, static_cast<std::int64_t>(tensor.storage().nbytes())};
        lock.unlock();
        log.append(memory);
    }
}

void DeviceWatch::note_unseen_write(const at::Tensor& tensor) {
    if (!tensor.is_cuda() || is_opaque(tensor) || tensor.unsafeGetTensorImpl()->is_python_dispatch()) {
        return;
    }
    std::unique_lock lock(mutex_);
    auto* const entry = block_of(tensor);
    if (entry != nullptr && std::exchange(entry->second.is_from_empty, false)) {
        const UnseenWrite write{entry->second.id};
        lock.unlock();
        log.append(write);
    }
}

std::int64_t DeviceWatch::new_event() {
    const std::scoped_lock lock(mutex_);
    return ++event_count_;
}

void DeviceWatch::note_wait_between(StreamId waiting, StreamId awaited) {
    const std::int64_t event = new_event();
    log.append(EventRecord{event, awaited});
    log.append(EventWait{event, waiting});
    log.append(EventDestroy{event}, no_id);
}

void DeviceWatch::note_error(const std::string& message) {
    constexpr std::string_view opening = "CUDA error: ";
    std::unique_lock lock(mutex_);
    if (!captures_.empty() && message.starts_with(opening)) {
        lock.unlock();
        log.append(CudaError{message.substr(opening.size(), message.find('\n') - opening.size())});
    }
}

void DeviceWatch::note_host_allocation(std::uintptr_t address, std::int64_t bytes) {
    note_allocation({.address = address, .bytes = bytes});
}

void DeviceWatch::allocated(std::uintptr_t address) {
    if (watches_this_thread()) {
        const StreamId stream =
            stream_id(reinterpret_cast<std::uintptr_t>(latest_block.stream), latest_block.device);
        std::unique_lock lock(mutex_);
        const int pool = pools_.try_emplace(latest_block.pool, static_cast<int>(pools_.size())).first->second;
        lock.unlock();
        note_allocation({0, address, latest_block.bytes, stream, pool});
    }
}

void DeviceWatch::freed(std::uintptr_t address) {
    if (is_current()) {
        std::unique_lock lock(mutex_);
        const auto block = blocks_.extract(address);
        lock.unlock();
        if (block) {
            log.append(Free{block.mapped().id});
        }
    }
}

std::int64_t DeviceWatch::event_id(std::uintptr_t handle) {
    const std::scoped_lock lock(mutex_);
    const auto [known, is_new] = events_.try_emplace(handle);
    return is_new ? known->second = ++event_count_ : known->second;
}

void DeviceWatch::event_recorded(std::uintptr_t event, std::uintptr_t stream) {
    if (watches_this_thread()) {
        log.append(EventRecord{event_id(event), stream_on_current_device(stream)});
    }
}

void DeviceWatch::event_awaited(std::uintptr_t event, std::uintptr_t stream) {
    if (watches_this_thread()) {
        const StreamId waiting = stream_on_current_device(stream);
        log.append(EventWait{event_id(event), waiting});
        if (stream_wait_listener != nullptr) {
            stream_wait_listener->on_wait_(waiting);
        }
    }
}

void DeviceWatch::event_deleted(std::uintptr_t event) {
    if (is_current()) {
        std::unique_lock lock(mutex_);
        const auto known = events_.extract(event);
        lock.unlock();
        if (known) {
            log.append(EventDestroy{known.mapped()}, no_id);
        }
    }
}

void DeviceWatch::note_wait(Synchronize wait) {
    if (held_waits != nullptr) {
        held_waits->waits_.push_back(wait);
    } else if (!OwnWork::is_under_way()) {
        log.append(wait);
    }
}

void DeviceWatch::event_synchronized(std::uintptr_t event) {
    if (watches_this_thread()) {
        note_wait({.scope = Synchronize::Scope::event, .event = event_id(event)});
    }
}

void DeviceWatch::stream_synchronized(std::uintptr_t stream) {
    if (watches_this_thread()) {
        note_wait({Synchronize::Scope::stream, stream_on_current_device(stream)});
    }
}

void DeviceWatch::device_synchronized() {
    if (watches_this_thread()) {
        note_wait({Synchronize::Scope::device, stream_on_current_device(0)});
    }
}

DeviceWatch::HeldWaits::HeldWaits(DeviceWatch& watch)
    : watch_(watch), outer_(std::exchange(held_waits, this)) {}

// NOLINTNEXTLINE(bugprone-exception-escape): only if memory runs out
DeviceWatch::HeldWaits::~HeldWaits() {
    held_waits = outer_;
    for (const Synchronize& wait : waits_) {
        watch_.note_wait(wait);
    }
}

GraphId DeviceWatch::begin_capture(bool on_gpu, bool is_emulated) {
    const StreamId stream = on_gpu ? launch_target(cuda_guard().getDevice()).first : no_id;
    Gpu* const gpu = gpu_;
    const std::uint64_t capture = on_gpu ? gpu->capture_state(gpu->current_stream()).id : 0;
    std::unique_lock lock(mutex_);
    const GraphId graph = graph_count_++;
    if (on_gpu) {
        graph_devices_.emplace(graph, cuda_guard().getDevice());
    }
    if (capture != 0) {
        captures_[capture] = graph;
    }
    lock.unlock();
    log.append(CaptureBegin{graph, stream, is_emulated});
    return graph;
}

void DeviceWatch::stop_capturing(GraphId graph) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(captures_, [&](const auto& capture) { return capture.second == graph; });
}

bool DeviceWatch::is_any_capturing() {
    const std::scoped_lock lock(mutex_);
    return !captures_.empty();
}

void DeviceWatch::keep_pool_outputs(GraphId graph, const std::vector<at::Tensor>& outputs) {
    const std::scoped_lock lock(mutex_);
    for (const at::Tensor& output : outputs) {
        if (const auto* entry = block_of(output)) {
            pool_outputs_[graph].insert(*entry);
        }
    }
}

std::int64_t DeviceWatch::note_replay(Replay replay, bool on_gpu, std::optional<StackId> stack) {
    std::unique_lock lock(mutex_);
    if (const auto outputs = pool_outputs_.find(replay.graph); outputs != pool_outputs_.end()) {
        for (const auto& [address, block] : outputs->second) {
            blocks_.insert_or_assign(address, block);
        }
    }
    const auto device = graph_devices_.find(replay.graph);
    const c10::Device captured_on = device != graph_devices_.end() ? device->second : c10::kCPU;
    lock.unlock();
    replay.stream = on_gpu ? launch_target(captured_on).first : no_id;
    return log.append(replay, stack);
}

}  // namespace graphstep
