#include "core/gpu/streams.h"

#include <algorithm>

namespace graphstep {
namespace {

std::vector<StreamHandle>& idle_streams(Gpu& gpu) {
    static std::map<const Gpu*, std::vector<StreamHandle>> idle;
    return idle[&gpu];
}

}  // namespace

StreamScope::StreamScope(Gpu& gpu, StreamHandle stream) : gpu_(gpu), earlier_(gpu.current_stream()) {
    gpu.set_current_stream(stream);
}

StreamScope::~StreamScope() {
    gpu_.set_current_stream(earlier_);
}

StreamLease::StreamLease(Gpu& gpu, int count) : gpu_(gpu) {
    std::vector<StreamHandle>& idle = idle_streams(gpu);
    while (std::ssize(idle) < std::max(count, 1)) {
        idle.push_back(gpu.new_stream());
    }
    const auto first = idle.end() - std::max(count, 1);
    streams_.assign(first, idle.end());
    idle.erase(first, idle.end());
}

StreamLease::~StreamLease() {
    std::ranges::copy(streams_, std::back_inserter(idle_streams(gpu_)));
}

void StreamLease::fork() const {
    const EventHandle forked = streams_.size() > 1 ? gpu_.record(origin()) : nullptr;
    for (StreamHandle side : std::span(streams_).subspan(1)) {
        gpu_.wait(side, forked);
    }
}

void StreamLease::join() const {
    for (StreamHandle side : std::span(streams_).subspan(1)) {
        gpu_.wait(origin(), gpu_.record(side));
    }
}

}  // namespace graphstep
