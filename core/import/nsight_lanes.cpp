#include "core/import/nsight_lanes.h"

#include <spdlog/fmt/ranges.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/import/trace_lanes.h"
#include "core/timeline/assembly.h"

namespace graphstep {
namespace {

constexpr std::size_t most_processes = 1000;
/// The thread is in an id's lowest bits, and the process in as many above those.
constexpr int id_bits = 24;
constexpr std::int64_t id_mask = (1 << id_bits) - 1;
constexpr std::int64_t no_thread = std::numeric_limits<std::int64_t>::max();

}  // namespace

SectionId NsightLanes::section_of(std::int64_t id) {
    // A table without ids is taken to be of the first process that has one.
    if (id == 0 && !sections_.empty()) {
        return 0;
    }
    if (sections_.size() == 1 && sections_.erase(0) > 0) {
        return sections_[id >> id_bits] = 0;
    }
    const auto [entry, is_new] =
        sections_.try_emplace(id >> id_bits, static_cast<SectionId>(sections_.size()));
    if (sections_.size() > most_processes) {
        throw InputError("{} has more than the limit of {}", timeline_.title,
                         count_text(most_processes, "process", "processes"));
    }
    if (is_new) {
        timeline_.sections.emplace_back();
    }
    return entry->second;
}

LaneId NsightLanes::lane_for(const Key& key) {
    const auto [entry, is_new] = lanes_.try_emplace(key);
    if (is_new) {
        if (lanes_.size() > TraceLanes::most_threads) {
            throw InputError("{} has more than the limit of {}", timeline_.title,
                             count_text(TraceLanes::most_threads, "thread or stream", "threads and streams"));
        }
        const auto [section, kind, device, number] = key;
        entry->second =
            add_lane(timeline_, {section, {}, kind, device, kind == LaneKind::stream ? number : no_id});
    }
    return entry->second;
}

LaneId NsightLanes::thread_lane(std::int64_t id) {
    return lane_for({section_of(id), LaneKind::host, 0, id});
}

LaneId NsightLanes::ranges_lane(std::int64_t id) {
    return lane_for({section_of(id), LaneKind::host, 0, no_thread});
}

LaneId NsightLanes::stream_lane(std::int64_t id, std::optional<std::int64_t> device, std::int64_t stream) {
    const SectionId section = section_of(id);
    const std::int64_t chosen = device ? *device : device_of(section, stream);
    device_of_stream_.try_emplace({section, stream}, chosen);
    return lane_for({section, LaneKind::stream, chosen, stream});
}

std::int64_t NsightLanes::device_of(SectionId section, std::int64_t stream) const {
    auto known = device_of_stream_.find({section, stream});
    if (known == device_of_stream_.end()) {
        known = device_of_stream_.lower_bound({section, std::numeric_limits<std::int64_t>::min()});
    }
    return known != device_of_stream_.end() && known->first.first == section ? known->second : 0;
}

LaneId NsightLanes::syncs_lane(std::int64_t id) {
    return lane_for({section_of(id), LaneKind::syncs, device_of(section_of(id), no_id), 0});
}

LaneId NsightLanes::counter_lane(const std::string& name) {
    const LaneId lane = lane_for({section_of(0), LaneKind::counter, 0, std::ssize(lanes_)});
    timeline_.lanes[lane].name = name;
    return lane;
}

std::string NsightLanes::name_of(const Key& key, bool has_many_devices) const {
    const auto [section, kind, device, number] = key;
    if (kind != LaneKind::host) {
        return (has_many_devices ? fmt::format("GPU {} ", device) : "") +
               (kind == LaneKind::stream ? fmt::format("stream {}", number) : "syncs");
    }
    const auto named = thread_names_.find(number);
    return number == no_thread ? "NVTX ranges"
           : (number & id_mask) == (number >> id_bits & id_mask)
               ? "main thread"
               : fmt::format("{} {}",
                             named == thread_names_.end() || named->second.empty() ? "thread" : named->second,
                             number & id_mask);
}

void NsightLanes::finish(NsightTables& tables) {
    section_of(0);
    tables.read("ThreadNames", {"globalTid", "nameId"}, [&](const Statement& row) {
        thread_names_.try_emplace(row.integer(0), tables.text(row, 1));
    });
    std::map<std::int64_t, std::string> programs;
    tables.read("PROCESSES", {"globalPid", "name"},
                [&](const Statement& row) { programs[row.integer(0) >> id_bits] = row.bytes(1); });
    for (const auto& [process, section] : sections_) {
        timeline_.sections[section].lanes.clear();
        if (sections_.size() > 1) {
            timeline_.sections[section].name = fmt::format(
                "{} {}", programs[process].empty() ? "process" : programs[process], process & id_mask);
        }
    }
    std::set<std::int64_t> devices;
    std::ranges::for_each(device_of_stream_, [&](const auto& stream) { devices.insert(stream.second); });
    for (const auto& [key, id] : lanes_) {
        if (Lane& lane = timeline_.lanes[id]; !lane.rows.empty()) {
            lane.name = lane.kind == LaneKind::counter ? lane.name : name_of(key, devices.size() > 1);
            timeline_.sections[lane.section].lanes.push_back(id);
        }
    }

    // CUDA numbers a process's devices differently from the machine.
    std::set<std::int64_t> used;
    tables.read("TARGET_INFO_CUDA_DEVICE", {"cudaId", "gpuId"}, [&](const Statement& row) {
        if (devices.contains(row.integer(0))) {
            used.insert(row.integer(1));
        }
    });
    std::set<std::string> names;
    tables.read("TARGET_INFO_GPU", {"id", "name"}, [&](const Statement& row) {
        if ((used.empty() ? devices : used).contains(row.integer(0)) && !row.bytes(1).empty()) {
            names.emplace(row.bytes(1));
        }
    });
    std::string version;
    tables.read("META_DATA_EXPORT", {"name", "value"}, [&](const Statement& row) {
        version = row.bytes(0) == "EXPORT_PRODUCT_VERSION" ? " " + std::string(row.bytes(1)) : version;
    });
    timeline_.caption = fmt::format(
        "{}, Nsight Systems{}.",
        names.empty() ? "Device not named in the trace" : fmt::format("{}", fmt::join(names, ", ")), version);
}

}  // namespace graphstep
