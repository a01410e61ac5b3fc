#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace graphstep {

enum class SliceKind : std::uint8_t {
    // Of a capture.
    module,
    forward,
    backward,
    view,
    exchange,  ///< a collective
    whole_call,
    unmatched,
    // Of a profiler's trace.
    annotation,
    python,
    host_collective,  ///< gloo's, which no GPU runs
    op,
    call,
    launch,
    graph_launch,
    sync,
    kernel,
    collective,
    copy,
    fill,
    replay,  ///< a graph's work as one slice, where its nodes were not traced
    other,
    // In a trace, but not what `slices` counts.
    unfinished,
    async,
    instant,
    counter,  ///< the time for which a counter keeps one value
    // Worked out from the rest.
    graph,
    waiting,  ///< in a collective, for another rank
    late,     ///< while other ranks wait for this one
    idle,
};
inline constexpr int slice_kinds = static_cast<int>(SliceKind::idle) + 1;

/// For a legend or a table: "kernel", "graph launch".
std::string_view name_of(SliceKind kind);
constexpr bool is_kernel(SliceKind kind) {
    return kind == SliceKind::kernel || kind == SliceKind::collective;
}
constexpr bool is_gpu_work(SliceKind kind) {
    return kind >= SliceKind::kernel && kind <= SliceKind::replay;
}

/// What slices that are alike have in common. The texts belong to a `Labels`.
struct Label {
    SliceKind kind = SliceKind::other;
    std::string_view name;
    std::string_view category;
    /// As `append_argument` makes them.
    std::string_view arguments;
    /// Short enough to read. `Labels` fills it in.
    std::string_view title;
};

struct SliceArgument {
    std::string_view key;
    /// As JSON, or as the trace had it.
    std::string_view value;
};

void append_argument(std::string& arguments, SliceArgument argument);
std::vector<SliceArgument> arguments_of(const Label& label);
/// The telling part of a title, for where the whole does not fit: "addmm" of "aten::addmm".
std::string_view terse_title(const Label& label);

using LabelId = std::uint32_t;

/// Holds each label once. It is compact, since a trace may give each of millions of slices its own name.
class Labels {
public:
    Labels() = default;
    // NOLINTNEXTLINE(performance-noexcept-move-constructor): moving a deque allocates
    Labels(Labels&&) = default;
    Labels& operator=(Labels&&) = default;

    LabelId add(const Label& label);
    std::optional<LabelId> find(const Label& label);
    /// Frees what only `add` and `find` need. They make it anew.
    void drop_index() { slots_ = std::vector<LabelId>(); }
    Label operator[](LabelId id) const;
    SliceKind kind(LabelId id) const { return entries_[id].kind; }
    LabelId size() const { return static_cast<LabelId>(entries_.size()); }

private:
    /// Where its name, category, arguments and title lie, each after its length. An empty title is the name.
    struct Entry {
        std::uint32_t page;
        std::uint32_t offset : 24;
        SliceKind kind : 8;
    };

    /// A label's place in the index, or the one that it would take.
    struct Place {
        std::size_t slot;
        LabelId hash_bits;
        std::optional<LabelId> id;
    };

    void make_room_in_index();
    Place place_of(const Label& label) const;
    void put_in_index(const Place& place, LabelId id) { slots_[place.slot] = place.hash_bits | (id + 1); }

    std::deque<Entry> entries_;
    std::deque<std::string> pages_;
    /// A hash table of ids plus one. The bits that no id needs hold part of the hash, which spares most
    /// look-ups a visit to other labels' texts.
    std::vector<LabelId> slots_;
};

}  // namespace graphstep
