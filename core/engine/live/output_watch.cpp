#include "core/engine/live/output_watch.h"

#include <atomic>
#include <mutex>

#include "core/engine/values/each_tensor.h"
#include "core/engine/values/memory.h"

namespace graphstep {
namespace {

/// Weak references keep the addresses that the tables go by from being reused.
struct WatchedStorage {
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;
    /// Of the graph that wrote it last.
    std::weak_ptr<OutputWatch> watch;
    std::int64_t replays = 0;
};

struct TakenView {
    c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> tensor;
    std::int64_t after_replay;
    int place;
};

struct WatchTables {
    std::mutex mutex;
    std::atomic<bool> in_use = false;
    std::unordered_map<const c10::StorageImpl*, WatchedStorage> storages;
    std::unordered_map<const c10::TensorImpl*, TakenView> views;
    std::size_t size_after_sweep = 0;

    /// These need the mutex.
    WatchedStorage* storage_of(const at::Tensor& tensor) {
        const auto found =
            storages.find(tensor.unsafeGetTensorImpl()->unsafe_storage().unsafeGetStorageImpl());
        return found == storages.end() ? nullptr : &found->second;
    }
    void add_view(const at::Tensor& view, std::int64_t after_replay, int place) {
        views.insert_or_assign(
            view.unsafeGetTensorImpl(),
            TakenView{decltype(TakenView::tensor)(view.getIntrusivePtr()), after_replay, place});
    }
    void sweep() {
        if (storages.size() + views.size() > 2 * size_after_sweep) {
            std::erase_if(storages, [](const auto& entry) { return entry.second.storage.expired(); });
            std::erase_if(views, [](const auto& entry) { return entry.second.tensor.expired(); });
            size_after_sweep = storages.size() + views.size();
        }
    }
};

/// Other threads may run ops while the process exits.
WatchTables& tables() {
    static auto* const all = new WatchTables;
    return *all;
}

}  // namespace

OutputWatch::OutputWatch(const std::vector<at::Tensor>& outputs, Listener listener)
    : listener_(std::move(listener)) {
    for (const at::Tensor& output : outputs) {
        if (!is_opaque(output)) {
            outputs_.push_back(output.storage().getWeakStorageImpl());
        }
    }
}

void OutputWatch::note_replay() {
    const std::scoped_lock lock(tables().mutex);
    tables().in_use = true;
    for (const auto& output : outputs_) {
        WatchedStorage& watched =
            tables().storages.try_emplace(output._unsafe_get_target(), output).first->second;
        watched.watch = weak_from_this();
        ++watched.replays;
    }
    tables().sweep();
}

void OutputWatch::note_view(const at::Tensor& view, int taken_at) {
    const std::scoped_lock lock(tables().mutex);
    if (const WatchedStorage* watched = tables().storage_of(view)) {
        tables().add_view(view, watched->replays, taken_at);
    }
}

bool OutputWatch::is_taken_view(const at::Tensor& tensor) {
    const std::scoped_lock lock(tables().mutex);
    return tables().views.contains(tensor.unsafeGetTensorImpl());
}

void OutputWatch::forget_view(const at::Tensor& view) {
    const std::scoped_lock lock(tables().mutex);
    tables().views.erase(view.unsafeGetTensorImpl());
}

void OutputWatch::note_read(const at::Tensor& tensor) {
    std::unique_lock lock(tables().mutex);
    const auto view = tables().views.find(tensor.unsafeGetTensorImpl());
    const WatchedStorage* watched = view != tables().views.end() ? tables().storage_of(tensor) : nullptr;
    if (watched == nullptr || view->second.after_replay == watched->replays) {
        return;
    }
    const std::shared_ptr<OutputWatch> watch = watched->watch.lock();
    const int place = view->second.place;
    tables().views.erase(view);
    lock.unlock();
    if (watch) {
        watch->listener().on_stale_read(place);
    }
}

WatchedOp::WatchedOp(const OperatorInfo& info, std::span<const c10::IValue> arguments) {
    for (std::size_t position = 0; tables().in_use && position < arguments.size(); ++position) {
        each_tensor(arguments[position], [&](const at::Tensor& tensor) {
            std::unique_lock lock(tables().mutex);
            const WatchedStorage* watched = tables().storage_of(tensor);
            const auto view = tables().views.find(tensor.unsafeGetTensorImpl());
            if (watched != nullptr && info.aliases) {
                viewed_ = tensor.unsafeGetTensorImpl();
            } else if (watched != nullptr && view != tables().views.end()) {
                if (info.parameters[position].read) {
                    lock.unlock();
                    OutputWatch::note_read(tensor);
                } else if (info.parameters[position].written) {
                    view->second.after_replay = watched->replays;
                }
            }
        });
    }
}

void WatchedOp::note_views(std::span<const c10::IValue> results) const {
    std::optional<int> here;
    for (std::size_t index = 0; viewed_ != nullptr && index < results.size(); ++index) {
        each_tensor(results[index], [&](const at::Tensor& result) {
            std::unique_lock lock(tables().mutex);
            const WatchedStorage* watched = tables().storage_of(result);
            if (watched == nullptr || result.unsafeGetTensorImpl() == viewed_) {
                return;
            }
            // A view of a stale view is as stale.
            if (const auto source = tables().views.find(viewed_);
                source != tables().views.end() && source->second.after_replay < watched->replays) {
                tables().add_view(result, source->second.after_replay, source->second.place);
                return;
            }
            const std::shared_ptr<OutputWatch> watch = watched->watch.lock();
            lock.unlock();
            if (watch) {
                here = here ? here : watch->listener().current_place();
                OutputWatch::note_view(result, *here);
            }
        });
    }
}

}  // namespace graphstep
