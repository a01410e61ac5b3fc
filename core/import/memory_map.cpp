#include "core/import/memory_map.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "core/base/text.h"
#include "core/log/event_file.h"

namespace graphstep {
namespace {

class LogMapper {
public:
    MemoryMap read(const std::filesystem::path& path) && {
        map_.title = path.filename();
        read_events(path, names_, [this](const Event& event) { take(event); });
        for (const auto& [allocation, place] : live_) {
            MemoryMap::Device& device = devices_[place.first];
            device.blocks[place.second].freed = device.end_time();
        }
        for (auto& [number, device] : devices_) {
            map_.devices.push_back(std::move(device));
        }
        for (int stream = 0; stream < std::ssize(names_.streams); ++stream) {
            map_.streams.push_back(names_.streams[stream].is_default ? "the default stream"
                                                                     : fmt::format("stream {}", stream));
        }
        map_.frames = std::move(names_.symbols.frames);
        return std::move(map_);
    }

private:
    void take(const Event& event) {
        if (const auto* made = event.as<Allocate>();
            made != nullptr && made->stream != no_id && made->address < MemoryMap::largest_address) {
            const int number = names_.streams.at(made->stream).device;
            MemoryMap::Device& device = devices_[number];
            device.number = number;
            live_[made->allocation] = {number, device.blocks.size()};
            device.blocks.push_back({static_cast<std::int64_t>(made->address),
                                     std::clamp<std::int64_t>(made->bytes, 0, MemoryMap::largest_address),
                                     device.end_time(), device.end_time() + 1, pool_of(made->pool),
                                     made->stream, stack_of(event.stack)});
            device.times_ns.push_back(event.time_ns);
        } else if (const auto* freed = event.as<Free>();
                   freed != nullptr && live_.contains(freed->allocation)) {
            const auto [number, index] = live_.extract(freed->allocation).mapped();
            MemoryMap::Device& device = devices_[number];
            device.blocks[index].freed = device.end_time();
            device.blocks[index].freeing_stack = stack_of(event.stack);
            device.times_ns.push_back(event.time_ns);
        } else if (const auto* gap = event.as<Gap>();
                   gap != nullptr && gap->cause == Gap::Cause::events_lost && map_.warnings.empty()) {
            map_.warnings.push_back(
                "the log lacks some events, so blocks may be missing or seem never to be freed: " +
                gap->message);
        }
    }

    int pool_of(int number) {
        const auto [entry, is_new] = pools_.try_emplace(number, static_cast<int>(map_.pools.size()));
        if (is_new) {
            map_.pools.push_back(fmt::format("private pool {}", number));
        }
        return entry->second;
    }

    int stack_of(StackId stack) {
        const auto [entry, is_new] = stacks_.try_emplace(stack, static_cast<int>(map_.stacks.size()));
        if (is_new) {
            std::vector<FrameId>& frames = map_.stacks.emplace_back();
            for (; stack != no_id; stack = names_.symbols.stacks[stack].parent) {
                frames.push_back(names_.symbols.stacks[stack].frame);
            }
            std::ranges::reverse(frames);
        }
        return entry->second;
    }

    MemoryMap map_;
    LogSymbols names_;
    std::map<int, MemoryMap::Device> devices_;
    /// The device and the block.
    std::unordered_map<AllocationId, std::pair<int, std::size_t>> live_;
    std::map<int, int> pools_{{0, 0}};
    std::unordered_map<StackId, int> stacks_{{no_id, 0}};
};

}  // namespace

void add_bytes(std::int64_t& total, std::int64_t bytes) {
    total = std::clamp(total + bytes, -MemoryMap::largest_address, MemoryMap::largest_address);
}

std::vector<std::int64_t> MemoryMap::Device::allocated_over_time() const {
    std::vector<std::int64_t> bytes(end_time() + 1);
    for (const Span& block : blocks) {
        add_bytes(bytes[block.allocated], block.bytes);
        add_bytes(bytes[block.freed], -block.bytes);
    }
    bytes.pop_back();
    for (std::size_t time = 1; time < bytes.size(); ++time) {
        add_bytes(bytes[time], bytes[time - 1]);
    }
    return bytes;
}

const Frame* MemoryMap::place_of(int stack) const {
    const auto merit = [this](FrameId id) {
        const Frame& frame = frames[id];
        return !frame.file.ends_with(".py") ? 0 : frame.library ? 1 : is_installed(frame) ? 2 : 3;
    };
    return stacks[stack].empty() ? nullptr
                                 : &frames[std::ranges::max(stacks[stack] | std::views::reverse, {}, merit)];
}

MemoryMap memory_map_of_log(const std::filesystem::path& path) {
    return LogMapper().read(path);
}

}  // namespace graphstep
