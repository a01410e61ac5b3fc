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
    /// The graph that wrote it last, and the number of that `Replay`.
    GraphId graph = no_id;
    std::int64_t replay = 0;
};

struct TakenView {
    c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> tensor;
    std::int64_t events_before;
    StackId taken_at;
    const c10::StorageImpl* storage;

    bool is_older_than(const WatchedStorage& watched) const { return events_before <= watched.replay; }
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
    void add_view(const at::Tensor& view, std::int64_t events_before, StackId taken_at) {
        views.insert_or_assign(
            view.unsafeGetTensorImpl(),
            TakenView{decltype(TakenView::tensor)(view.getIntrusivePtr()), events_before, taken_at,
                      view.unsafeGetTensorImpl()->unsafe_storage().unsafeGetStorageImpl()});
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

OutputWatch::OutputWatch(GraphId graph, const std::vector<at::Tensor>& outputs) : graph_(graph) {
    for (const at::Tensor& output : outputs) {
        if (!is_opaque(output)) {
            outputs_.push_back(output.storage().getWeakStorageImpl());
        }
    }
}

void OutputWatch::note_replay(std::int64_t event) const {
    const std::scoped_lock lock(tables().mutex);
    tables().in_use = true;
    for (const auto& output : outputs_) {
        WatchedStorage& watched =
            tables().storages.try_emplace(output._unsafe_get_target(), output).first->second;
        watched.graph = graph_;
        watched.replay = event;
    }
    tables().sweep();
}

std::int64_t OutputWatch::other_uses() const {
    std::int64_t uses = 0;
    for (const auto& output : outputs_) {
        uses += output.use_count();
    }
    const std::scoped_lock lock(tables().mutex);
    for (const auto& [tensor, view] : tables().views) {
        const auto watched = tables().storages.find(view.storage);
        uses -=
            !view.tensor.expired() && watched != tables().storages.end() && watched->second.graph == graph_
                ? 1
                : 0;
    }
    return uses;
}

void OutputWatch::note_view(ProcessLog& log, const at::Tensor& view, StackId taken_at) {
    const std::scoped_lock lock(tables().mutex);
    if (tables().storage_of(view) != nullptr) {
        tables().add_view(view, log.event_count(), taken_at);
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

void OutputWatch::note_read(ProcessLog& log, const at::Tensor& tensor) {
    std::unique_lock lock(tables().mutex);
    const auto view = tables().views.find(tensor.unsafeGetTensorImpl());
    const WatchedStorage* watched = view != tables().views.end() ? tables().storage_of(tensor) : nullptr;
    if (watched == nullptr || !view->second.is_older_than(*watched)) {
        return;
    }
    const OutputRead read{watched->graph, view->second.taken_at, view->second.events_before};
    tables().views.erase(view);
    lock.unlock();
    log.append(read);
}

WatchedOp::WatchedOp(ProcessLog& log, const OperatorInfo& info, std::span<const c10::IValue> arguments)
    : log_(log) {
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
                    OutputWatch::note_read(log, tensor);
                } else if (info.parameters[position].written) {
                    view->second.events_before = log.event_count();
                }
            }
        });
    }
}

void WatchedOp::note_views(std::span<const c10::IValue> results) const {
    std::optional<StackId> here;
    for (std::size_t index = 0; viewed_ != nullptr && index < results.size(); ++index) {
        each_tensor(results[index], [&](const at::Tensor& result) {
            std::unique_lock lock(tables().mutex);
            const WatchedStorage* watched = tables().storage_of(result);
            if (watched == nullptr || result.unsafeGetTensorImpl() == viewed_) {
                return;
            }
            // A view of a stale view is as stale.
            if (const auto source = tables().views.find(viewed_);
                source != tables().views.end() && source->second.is_older_than(*watched)) {
                tables().add_view(result, source->second.events_before, source->second.taken_at);
                return;
            }
            lock.unlock();
            here = here ? here : log_.current_stack();
            OutputWatch::note_view(log_, result, *here);
        });
    }
}

}  // namespace graphstep
