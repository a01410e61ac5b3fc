#pragma once

#include "core/import/memory_map.h"

namespace graphstep {

/// Lays a device's segments and blocks end to end, without the gaps between them, which can be terabytes.
class AddressAxis {
public:
    explicit AddressAxis(const MemoryMap::Device& device);

    double length() const { return length_; }
    /// Of an address in a segment or a block.
    double place_of(std::int64_t address) const;
    std::int64_t address_at(double place) const;

private:
    struct Stretch {
        std::int64_t first = 0;
        std::int64_t end = 0;
        double place = 0;
    };

    std::vector<Stretch> stretches_;
    double length_ = 0;
};

}  // namespace graphstep
