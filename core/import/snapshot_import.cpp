#include "core/import/snapshot_import.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/import/pickle.h"

namespace graphstep {
namespace {

using Id = Pickle::Id;
using Span = MemoryMap::Span;
/// By address, the place in a device's list of what has not been freed.
using LiveSpans = std::map<std::int64_t, std::size_t>;

constexpr std::size_t longest_frame_text = 500;
constexpr std::size_t deepest_stack = 500;
constexpr int unknown_pool = -1;

std::string read_pickle_bytes(const std::filesystem::path& path, const ImportProgress& progress) {
    std::string bytes;
    const auto file_bytes = static_cast<std::int64_t>(std::filesystem::file_size(path));
    for (TextSource source(path); source.append_to(bytes, 1 << 22); progress(0.3 * source.progress())) {
        if (std::max(file_bytes, std::ssize(bytes)) > Pickle::most_bytes) {
            throw InputError("{} has more than the limit of {} for a memory snapshot", path.string(),
                             bytes_text(Pickle::most_bytes));
        }
    }
    return bytes;
}

/// The segments give the state at the end, and the history may begin anywhere before that. So what the
/// history never allocates has been there from the start.
class SnapshotImporter {
public:
    SnapshotImporter(const std::filesystem::path& path, const ImportProgress& progress)
        : name_(path),
          progress_(progress),
          pickle_(read_pickle_bytes(path, progress), name_),
          map_{title_of_file(path)} {}

    MemoryMap import() && {
        // Before PyTorch 2.0, and from `memory_snapshot()`, it is the list alone.
        const Id root = pickle_.root();
        const Id segments = pickle_.kind(root) == Pickle::Kind::list ? root : pickle_.field(root, "segments");
        if (pickle_.kind(segments) != Pickle::Kind::list) {
            throw InputError("{} is a pickle, but no memory snapshot: it has no list of segments", name_);
        }
        std::map<std::int64_t, std::vector<Id>> segments_by_device;
        for (const Id segment : records_of(segments)) {
            segments_by_device[pickle_.integer(pickle_.field(segment, "device"))].push_back(segment);
        }
        const std::span<const Id> histories = records_of(pickle_.field(root, "device_traces"));
        for (std::int64_t device = 0; device < std::ssize(histories); ++device) {
            if (!pickle_.items(histories[device]).empty()) {
                segments_by_device[device];
            }
        }
        for (const auto& [number, final_segments] : segments_by_device) {
            MemoryMap::Device& device = map_.devices.emplace_back(MemoryMap::Device{number});
            live_blocks_.clear();
            live_segments_.clear();
            read_history(device, number >= 0 && number < std::ssize(histories) ? histories[number] : 0);
            read_final_state(device, final_segments);
            give_blocks_their_pools(device);
        }
        map_.totals.resize(map_.pools.size());
        if (unfreed_ > 0) {
            map_.warnings.push_back("the history lacks the freeing of " + count_text(unfreed_, "block") +
                                    ", which it shows as lasting to its end");
        }
        return std::move(map_);
    }

private:
    /// A pickle can name one list many times over, and so make a small file take any time.
    std::span<const Id> records_of(Id list) {
        const std::span<const Id> records = pickle_.items(list);
        constexpr std::size_t few = 1000;
        records_ += records.size();
        if (records_ > pickle_.value_count() + few) {
            throw InputError("{} is no memory snapshot: it repeats its own lists", name_);
        }
        return records;
    }

    std::int64_t bytes_in(Id record, std::string_view key) const {
        const Id value = pickle_.field(record, key);
        const std::int64_t number = pickle_.integer(value);
        if (pickle_.kind(value) != Pickle::Kind::integer || number < 0 ||
            number > MemoryMap::largest_address) {
            throw InputError("{} is a pickle, but no memory snapshot: a record has no usable \"{}\"", name_,
                             key);
        }
        return number;
    }

    int pool_of(Id pair) {
        const std::span<const Id> parts = pickle_.items(pair);
        if (parts.size() != 2) {
            return unknown_pool;
        }
        const std::pair id(pickle_.integer(parts[0]), pickle_.integer(parts[1]));
        const auto [entry, is_new] = pools_.try_emplace(id, static_cast<int>(map_.pools.size()));
        if (is_new) {
            map_.pools.push_back(fmt::format("private pool ({}, {})", id.first, id.second));
        }
        return entry->second;
    }

    int stream_of(Id record) {
        const std::int64_t handle = pickle_.integer(pickle_.field(record, "stream"));
        const auto [entry, is_new] = streams_.try_emplace(handle, static_cast<int>(map_.streams.size()));
        if (is_new) {
            map_.streams.push_back(handle == 0 ? "the default stream" : fmt::format("stream {:#x}", handle));
        }
        return entry->second;
    }

    FrameId frame_of(Id record) {
        const std::tuple key(pickle_.field(record, "filename"), pickle_.field(record, "name"),
                             pickle_.integer(pickle_.field(record, "line")));
        const auto [entry, is_new] = frames_.try_emplace(key, static_cast<FrameId>(map_.frames.size()));
        if (is_new) {
            const auto text_of = [&](Id text) {
                return one_line(pickle_.text(text).substr(0, longest_frame_text));
            };
            Frame frame{text_of(std::get<0>(key)), static_cast<int>(std::get<2>(key)),
                        text_of(std::get<1>(key))};
            std::ranges::replace(frame.file, '\\', '/');
            frame.library = frame.file.find("/torch/") != std::string::npos;
            map_.frames.push_back(std::move(frame));
        }
        return entry->second;
    }

    int stack_of(Id record) {
        const Id list = pickle_.field(record, "frames");
        const std::span<const Id> innermost_first = pickle_.items(list);
        const auto [entry, is_new] = stacks_by_list_.try_emplace(list);
        if (is_new && !innermost_first.empty()) {
            std::vector<FrameId> frames;
            for (const Id frame : innermost_first.first(std::min(innermost_first.size(), deepest_stack)) |
                                      std::views::reverse) {
                frames.push_back(frame_of(frame));
            }
            entry->second = stacks_.try_emplace(frames, static_cast<int>(map_.stacks.size())).first->second;
            if (entry->second == std::ssize(map_.stacks)) {
                map_.stacks.push_back(std::move(frames));
            }
        }
        return entry->second;
    }

    Span span_of(Id event, std::int64_t time) {
        return {bytes_in(event, "addr"),
                bytes_in(event, "size"),
                time,
                time + 1,
                pool_of(pickle_.field(event, "pool_id")),
                stream_of(event),
                time == 0 ? 0 : stack_of(event)};
    }

    static void begin(const Span& span, std::vector<Span>& spans, LiveSpans& live) {
        if (const auto [entry, is_new] = live.try_emplace(span.address, spans.size()); !is_new) {
            spans[std::exchange(entry->second, spans.size())].freed = span.allocated;
        }
        spans.push_back(span);
    }

    Span& span_freed_by(Id event, std::vector<Span>& spans, LiveSpans& live) {
        const std::int64_t address = bytes_in(event, "addr");
        if (!live.contains(address)) {
            begin(span_of(event, 0), spans, live);
        }
        return spans[live.at(address)];
    }

    void read_history(MemoryMap::Device& device, Id history) {
        constexpr std::int64_t latest_us = 4'000'000'000'000'000;
        const auto clock_of = [&](Id event) {
            return std::clamp<std::int64_t>(pickle_.integer(pickle_.field(event, "time_us")), 0, latest_us);
        };
        const std::span<const Id> events = records_of(history);
        for (const Id event : events) {
            const std::int64_t time = device.end_time();
            if (constexpr int events_between_reports = 1 << 14; time % events_between_reports == 0) {
                progress_(0.5 + 0.5 * static_cast<double>(time) / static_cast<double>(events.size()));
            }
            device.times_ns.push_back(1000 * (clock_of(event) - clock_of(events.front())));
            const std::string_view action = pickle_.text(pickle_.field(event, "action"));
            if (action == "alloc") {
                begin(span_of(event, time), device.blocks, live_blocks_);
            } else if (action == "segment_alloc" || action == "segment_map") {
                begin(span_of(event, time), device.segments, live_segments_);
            } else if (action == "free_requested") {
                Span& block = span_freed_by(event, device.blocks, live_blocks_);
                block.free_requested = time;
                block.freeing_stack = stack_of(event);
            } else if (action == "free_completed" || action == "free") {
                Span& block = span_freed_by(event, device.blocks, live_blocks_);
                block.freed = time;
                block.free_requested = block.free_requested + 1 == time ? 0 : block.free_requested;
                live_blocks_.erase(block.address);
            } else if (action == "segment_free" || action == "segment_unmap") {
                Span& segment = span_freed_by(event, device.segments, live_segments_);
                segment.freed = time;
                live_segments_.erase(segment.address);
            } else if (action == "oom") {
                device.failures.push_back({time, bytes_in(event, "size"), stack_of(event)});
            }
        }
        for (const auto& [spans, live] :
             {std::pair(&device.blocks, &live_blocks_), std::pair(&device.segments, &live_segments_)}) {
            for (const std::size_t index : *live | std::views::values) {
                (*spans)[index].freed = device.end_time();
            }
        }
    }

    void read_final_state(MemoryMap::Device& device, const std::vector<Id>& segments) {
        for (const Id record : segments) {
            const Span segment{bytes_in(record, "address"),
                               bytes_in(record, "total_size"),
                               0,
                               device.end_time(),
                               std::max(pool_of(pickle_.field(record, "segment_pool_id")), 0),
                               stream_of(record),
                               stack_of(record)};
            // An expandable segment is mapped in several parts.
            auto part = live_segments_.lower_bound(segment.address);
            if (part == live_segments_.end() || part->first != segment.address) {
                device.segments.push_back(segment);
            }
            for (; part != live_segments_.end() && part->first < segment.end();
                 part = live_segments_.erase(part)) {
                device.segments[part->second].pool = segment.pool;
            }
            map_.totals.resize(map_.pools.size());
            ++map_.totals[segment.pool].segments;
            add_bytes(map_.totals[segment.pool].reserved_bytes, segment.bytes);
            read_final_blocks(device, segment, pickle_.field(record, "blocks"));
        }
        unfreed_ += std::ssize(live_blocks_);
        std::ranges::stable_sort(device.blocks, {}, &Span::allocated);
    }

    void read_final_blocks(MemoryMap::Device& device, const Span& segment, Id blocks) {
        // Early releases give a block no address.
        std::int64_t address = segment.address;
        for (const Id block : records_of(blocks)) {
            const std::int64_t bytes = bytes_in(block, "size");
            const std::string_view state = pickle_.text(pickle_.field(block, "state"));
            add_bytes(map_.totals[segment.pool].allocated_bytes, state == "active_allocated" ? bytes : 0);
            if (state.starts_with("active") && live_blocks_.erase(address) == 0) {
                device.blocks.push_back(
                    {address, bytes, 0, device.end_time(), segment.pool, segment.stream, stack_of(block)});
            }
            add_bytes(address, bytes);
        }
    }

    /// Before PyTorch 2.13 an event does not name its pool, so a block takes that of the segment around it.
    static void give_blocks_their_pools(MemoryMap::Device& device) {
        std::map<std::int64_t, const Span*> lasting;
        for (Span& segment : device.segments) {
            segment.pool = std::max(segment.pool, 0);
            if (segment.freed == device.end_time()) {
                lasting[segment.address] = &segment;
            }
        }
        for (Span& block : device.blocks) {
            const auto after = lasting.upper_bound(block.address);
            const Span* around = after == lasting.begin() ? nullptr : std::prev(after)->second;
            if (block.pool == unknown_pool) {
                block.pool =
                    around != nullptr && block.address < around->end() && block.freed > around->allocated
                        ? around->pool
                        : 0;
            }
        }
    }

    std::string name_;
    const ImportProgress& progress_;
    Pickle pickle_;
    MemoryMap map_;
    LiveSpans live_blocks_;
    LiveSpans live_segments_;
    std::map<std::pair<std::int64_t, std::int64_t>, int> pools_{{{0, 0}, 0}};
    std::map<std::int64_t, int> streams_;
    std::map<std::tuple<Id, Id, std::int64_t>, FrameId> frames_;
    std::map<std::vector<FrameId>, int> stacks_;
    std::unordered_map<Id, int> stacks_by_list_;
    std::size_t records_ = 0;
    std::int64_t unfreed_ = 0;
};

}  // namespace

MemoryMap import_memory_snapshot(const std::filesystem::path& path, const ImportProgress& progress) {
    try {
        return SnapshotImporter(path, progress).import();
    } catch (const std::bad_alloc&) {
        throw InputError("there is not enough memory to open {}", path.string());
    }
}

}  // namespace graphstep
