#include "views/address_map/address_axis.h"

#include <algorithm>

namespace graphstep {

AddressAxis::AddressAxis(const MemoryMap::Device& device) {
    std::vector<Stretch> all;
    for (const auto* spans : {&device.segments, &device.blocks}) {
        std::ranges::transform(*spans, std::back_inserter(all),
                               [](const MemoryMap::Span& span) { return Stretch{span.address, span.end()}; });
    }
    std::ranges::sort(all, {}, &Stretch::first);
    for (const Stretch& next : all) {
        if (stretches_.empty() || next.first > stretches_.back().end) {
            stretches_.push_back({next.first, next.first, length_});
        }
        Stretch& last = stretches_.back();
        last.end = std::max(last.end, next.end);
        length_ = last.place + static_cast<double>(last.end - last.first);
    }
}

double AddressAxis::place_of(std::int64_t address) const {
    const Stretch& around = *std::prev(std::ranges::upper_bound(stretches_, address, {}, &Stretch::first));
    return around.place + static_cast<double>(address - around.first);
}

std::int64_t AddressAxis::address_at(double place) const {
    const auto after = std::ranges::upper_bound(stretches_, place, {}, &Stretch::place);
    return after == stretches_.begin()
               ? 0
               : std::prev(after)->first + static_cast<std::int64_t>(place - std::prev(after)->place);
}

}  // namespace graphstep
