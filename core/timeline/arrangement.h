#pragma once

#include <optional>

#include "core/timeline/timeline.h"

// Which lanes of which timelines are shown, and how. The screen and the exports share it.
namespace graphstep {

struct LaneChoice {
    /// Empty keeps the lane's own.
    std::string name;
    /// Nothing leaves it to the lane's kind.
    std::optional<bool> hidden;
    /// Down to the outermost row of each layer.
    std::optional<bool> folded;
    bool pinned = false;
    bool operator==(const LaneChoice&) const = default;
};

struct Marker {
    /// An instant has no duration.
    Interval time;
    std::string label;
    bool operator==(const Marker&) const = default;
};

struct TimelineChoices {
    /// By the key of a lane or a heading.
    std::map<std::string, LaneChoice> lanes;
    /// Keys of lanes. Those that it leaves out follow, in their own order.
    std::vector<std::string> order;
    /// By file, the time that is shown as 0. For a rank, it counts from the job's time 0.
    std::vector<std::int64_t> zero_ns;
    std::vector<Marker> markers;
    /// Hides each lane unless it, or its heading, is expressly not hidden.
    bool only_chosen = false;
    bool pack = false;
    bool arrows = true;
    bool critical_path = false;
    bool idle = true;
    bool operator==(const TimelineChoices&) const = default;
};

/// A section's heading, or a lane, or several lanes that were packed.
struct Band {
    int file = 0;
    SectionId section = 0;
    /// `no_id` for a heading. For a pack, its first.
    LaneId lane = no_id;
    /// Made of names, so that it holds for a later trace of the same program: "1/Replay/stream 0".
    std::string key;
    std::string name;
    /// Top to bottom. The rows that share a line never overlap in time.
    std::vector<std::vector<RowId>> lines;
    bool hidden = false;
    bool pinned = false;
    bool can_fold = false;
    bool folded = false;

    bool is_heading() const { return lane == no_id; }
};

enum class Medium {
    screen,
    figure,  ///< leaves out Python stacks, instants, deep rows, and all on a stream but its work
    data,    ///< leaves out only what was hidden by choice
};

struct FigureScope {
    /// Rows of nested slices or, for 0, as many as tell something.
    int depth = 0;
    /// In shown time. What is empty or quiet is judged within it.
    std::optional<Interval> range;
};

struct Arrangement {
    Arrangement() = default;
    Arrangement(std::vector<TimelinePtr> shown, TimelineChoices chosen, Medium medium,
                FigureScope figure = {});

    const Timeline& timeline_of(const Band& band) const { return *files[band.file]; }
    std::int64_t zero_of(int file) const {
        return (file < std::ssize(choices.zero_ns) ? choices.zero_ns[file] : 0) +
               (file < std::ssize(files) && files[file]->stacked ? files[file]->stacked->zero_ns : 0);
    }
    /// From the earliest start to the latest end, in shown time.
    Interval extent() const;
    /// The part of a stretch of shown time that a band's section covers, in the section's own time.
    Interval part_within(const Band& band, Interval shown) const;
    /// By row of a file, whether a band that is not hidden has it.
    std::vector<bool> shown_rows(int file) const;
    /// Those of `rows` that are shown.
    std::vector<RowId> shown_among(int file, std::vector<RowId> rows) const;

    std::vector<TimelinePtr> files;
    TimelineChoices choices;
    /// Each section's heading, then its lanes; the hidden ones too.
    std::vector<Band> bands;
};

std::string key_of(const Timeline& timeline, int file, LaneId lane);
/// Showing a lane also shows its section, and showing a section whose lanes are all hidden resets them.
void set_shown(const Arrangement& arrangement, const Band& band, bool shown, TimelineChoices& choices);
/// Moves a lane to where another of its section is.
void move_lane(const Arrangement& arrangement, const std::string& key, const std::string& onto,
               TimelineChoices& choices);

}  // namespace graphstep
