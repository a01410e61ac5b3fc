#include "core/log/codec.h"

namespace graphstep {

void shift_starts(std::vector<Interval>& times, int sign) {
    // Unsigned, since a file may claim any time, and the sums must not overflow.
    std::uint64_t previous_end = 0;
    for (Interval& time : times) {
        const auto before = static_cast<std::uint64_t>(time.start_ns);
        const std::uint64_t after = before + sign * previous_end;
        time.start_ns = static_cast<std::int64_t>(after);
        previous_end = (sign < 0 ? before : after) + time.duration_ns;
    }
}

std::string_view Decoder::take(std::size_t count) {
    require(count <= rest_.size(), "a chunk ends too early");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
}

std::int64_t Decoder::read_integer() {
    std::uint64_t bits = 0;
    for (int shift = 0;; shift += 7) {
        require(shift < 64, "a number is too long");
        const auto byte = static_cast<std::uint8_t>(take(1).front());
        bits |= std::uint64_t{byte & 0x7fU} << shift;
        if (byte < 0x80) {
            return static_cast<std::int64_t>((bits >> 1) ^ -(bits & 1));
        }
    }
}

std::size_t Decoder::read_count(std::size_t most) {
    const auto count = static_cast<std::size_t>(read_integer());
    require(count <= most, "a count or a kind is out of range");
    return count;
}

}  // namespace graphstep
