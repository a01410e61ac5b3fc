#pragma once

#include <map>

#include "core/engine/live/captured_graph.h"
#include "core/engine/session/process_log.h"

namespace graphstep {

/// A copy of one storage, which the graphs that read the same values share.
struct StorageCopy {
    std::shared_ptr<void> buffer;
    /// On `buffer`.
    Memory memory;
    /// The number of the last event before it was made.
    std::int64_t made_after = 0;
    /// Null if the copying has ended by the time that it is launched.
    EventHandle done;
    /// Set once it is in the log's file.
    std::string blob;
};

/// What all of a process's copies have in common.
struct CopyPool {
    std::map<AllocationId, std::weak_ptr<StorageCopy>> latest;
    /// By device, how much they take.
    std::map<int, std::shared_ptr<std::int64_t>> bytes;
};

/// What a graph's latest replay began with. Only the memory that has been written since its last copy is
/// copied, so weights that never change cost nothing: the capture has them.
class StartCopies {
public:
    /// `graph` and `pool` must outlive it. The capture's own values are those before event `captured_after`.
    StartCopies(const CapturedGraph& graph, CopyPool& pool, ProcessLog& log, std::int64_t captured_after);

    /// Before a replay is logged. Looks up what has been written or freed.
    void look_up_writes();
    /// After `look_up_writes`: whether the memory that the graph uses can still be read.
    bool is_mapped() const;
    /// Launches the copies on the current stream. Throws `InputError` if they do not fit, and then holds
    /// none.
    void copy();

    /// These read on the current stream, and throw `InputError`.
    ReplayStart store(GraphId id);
    RunState state() const;

    /// Before the latest replay.
    LastWrite last_write(StorageId storage) const;

private:
    struct Entry {
        StorageId storage = no_id;
        /// Small inputs, which an extension's kernel may write without the log showing it.
        bool is_always_copied = false;
        /// Its allocation is freed, unknown, or in a pool that other graphs may write.
        bool is_untracked = false;
        bool is_freed = false;
        LastWrite write;
        /// Null while the capture's values hold.
        std::shared_ptr<StorageCopy> copy;
    };

    const Memory& source_of(const Entry& entry) const { return graph_.addresses[entry.storage].memory; }
    bool is_up_to_date(Entry& entry);
    std::shared_ptr<StorageCopy> new_copy(const Memory& source);
    void require_room(std::int64_t bytes) const;
    void launch(const std::vector<Entry*>& entries);
    Memory captured_values(const Entry& entry) const;

    const CapturedGraph& graph_;
    CopyPool& pool_;
    ProcessLog& log_;
    std::int64_t captured_after_;
    std::vector<Entry> entries_;
    std::vector<at::Tensor> generators_;
};

}  // namespace graphstep
