#include "views/timeline/timeline_state.h"

#include <spdlog/spdlog.h>

#include "views/session/background.h"

namespace graphstep {
namespace {

constexpr double shortest_span_ns = 20;
/// Beyond this, a double cannot tell the pixels of a view apart.
constexpr double finest_part = 1e-12;

}  // namespace

void TimelineState::open(std::vector<OpenedFile> opened_files) {
    // Whoever holds on to the old one hears of the change first.
    const auto old = std::exchange(arrangement_, std::make_shared<Arrangement>());
    highlights_.clear();
    range_.reset();
    searched_.clear();
    replace(std::move(opened_files));
}

void TimelineState::replace(std::vector<OpenedFile> opened_files) {
    const bool keeps_second = opened_files.size() > 1 && opened_files_.size() > 1 &&
                              opened_files[1].timeline == opened_files_[1].timeline;
    opened_files_ = std::move(opened_files);
    compared_.reset();
    pick_.reset();
    neighbours_ = {};
    matches_.reset();
    TimelineChoices choices = arrangement_->choices;
    choices.pack = choices.pack || stack() != nullptr;
    if (!keeps_second) {
        choices.zero_ns.resize(1);
        std::erase_if(choices.lanes, [](const auto& lane) { return lane.first.starts_with("2/"); });
        std::erase_if(choices.order, [](const std::string& key) { return key.starts_with("2/"); });
    }
    arrange(std::move(choices));
    show_all();
    Q_EMIT files_changed();
    Q_EMIT selection_changed();
}

void TimelineState::compare(std::array<int, 2> members) {
    compared_ = members;
    Q_EMIT compared_changed();
}

void TimelineState::arrange(TimelineChoices choices) {
    std::vector<TimelinePtr> files;
    std::ranges::transform(opened_files_, std::back_inserter(files), &OpenedFile::timeline);
    const auto old = std::exchange(
        arrangement_, std::make_shared<Arrangement>(std::move(files), std::move(choices), Medium::screen));
    Q_EMIT arranged();
    search(searched_);
}

void TimelineState::change(const std::function<void(TimelineChoices&)>& edit) {
    TimelineChoices choices = arrangement_->choices;
    edit(choices);
    arrange(std::move(choices));
}

void TimelineState::make_zero(Pick pick) {
    const std::int64_t shift = time_of(*arrangement_, pick).start_ns;
    range_.reset();
    change([&](TimelineChoices& choices) {
        choices.zero_ns.resize(opened_files_.size());
        choices.zero_ns[pick.file] += shift;
        // Markers belong to the first file.
        for (Marker& marker : choices.markers) {
            marker.time.start_ns -= pick.file == 0 ? shift : 0;
        }
    });
    show(start_ns_ - static_cast<double>(shift), end_ns_ - static_cast<double>(shift));
    Q_EMIT selection_changed();
}

void TimelineState::show(double start_ns, double end_ns) {
    const Interval extent = arrangement_->extent();
    const double whole = std::max(static_cast<double>(extent.duration_ns), shortest_span_ns);
    const double span = std::clamp(end_ns - start_ns, std::max(shortest_span_ns, whole * finest_part), whole);
    const auto first = static_cast<double>(extent.start_ns);
    start_ns_ = std::clamp((start_ns + end_ns - span) / 2, first, std::max(first + whole - span, first));
    end_ns_ = start_ns_ + span;
    Q_EMIT view_changed();
}

void TimelineState::show_all() {
    const Interval extent = arrangement_->extent();
    show(static_cast<double>(extent.start_ns), static_cast<double>(extent.end_ns()));
}

void TimelineState::show_around(Interval time) {
    const double room = static_cast<double>(time.duration_ns) / 8;
    show(static_cast<double>(time.start_ns) - room, static_cast<double>(time.end_ns()) + room);
}

void TimelineState::reveal(Interval time) {
    if (static_cast<double>(time.end_ns()) < start_ns_ || static_cast<double>(time.start_ns) > end_ns_) {
        const double start = static_cast<double>(time.start_ns) - (end_ns_ - start_ns_) / 4;
        show(start, start + end_ns_ - start_ns_);
    }
}

std::optional<Interval> TimelineState::selected_time() const {
    if (range_ || pick_) {
        return range_ ? *range_ : time_of(*arrangement_, *pick_);
    }
    return highlights_.empty()
               ? std::nullopt
               : std::optional(Interval{highlights_.front().time.start_ns - arrangement_->zero_of(0),
                                        highlights_.front().time.duration_ns});
}

void TimelineState::select(std::optional<Pick> pick) {
    pick_ = pick;
    range_.reset();
    match_index_ = -1;
    neighbours_ = pick ? neighbours_of(*arrangement_->files[pick->file], pick->slice) : Neighbours();
    Q_EMIT selection_changed();
}

void TimelineState::go_to(Pick pick) {
    if (!arrangement_->shown_rows(pick.file)[pick.slice.row]) {
        const auto band = std::ranges::find_if(arrangement_->bands, [&](const Band& candidate) {
            return candidate.file == pick.file &&
                   candidate.lane == arrangement_->files[pick.file]->rows[pick.slice.row].lane;
        });
        if (band != arrangement_->bands.end()) {
            change([key = band->key](TimelineChoices& choices) {
                choices.lanes[key].folded = choices.lanes[key].hidden = false;
            });
        }
    }
    select(pick);
    reveal(time_of(*arrangement_, pick));
}

void TimelineState::select_range(Interval range) {
    pick_.reset();
    neighbours_ = {};
    range_ = range;
    Q_EMIT selection_changed();
}

void TimelineState::set_highlights(std::vector<Highlight> highlights) {
    highlights_ = std::move(highlights);
    Q_EMIT view_changed();
}

void TimelineState::step_along_row(int direction) {
    if (pick_) {
        Pick next = *pick_;
        next.slice.index += direction;
        if (next.slice.index < arrangement_->files[next.file]->slices(next.slice.row).size()) {
            go_to(next);
        }
    }
}

void TimelineState::follow_arrow(int direction) {
    if (const auto& arrows = direction < 0 ? neighbours_.into : neighbours_.out_of; !arrows.empty()) {
        go_to({pick_->file, direction < 0 ? arrows.front().second.from : arrows.front().second.to});
    }
}

void TimelineState::search(const std::string& text) {
    searched_ = text;
    if (text.empty() || opened_files_.empty()) {
        matches_.reset();
        pending_step_ = 0;
        Q_EMIT matches_changed();
        return;
    }
    if (std::exchange(searching_, true)) {
        return;
    }
    in_background(
        this,
        [arrangement = arrangement_, text] {
            return std::make_shared<const Matches>(find_slices(*arrangement, text));
        },
        [this, arrangement = arrangement_, text](std::shared_ptr<const Matches> found) {
            searching_ = false;
            if (text != searched_ || arrangement != arrangement_) {
                return search(searched_);
            }
            matches_ = std::move(found);
            const auto picked = pick_ ? std::ranges::find(matches_->picks, *pick_) : matches_->picks.end();
            match_index_ = picked == matches_->picks.end() ? -1 : picked - matches_->picks.begin();
            Q_EMIT matches_changed();
            if (pending_step_ != 0) {
                step_match(std::exchange(pending_step_, 0));
            }
        },
        [this](const QString& error) {
            searching_ = false;
            spdlog::warn("the search failed: {}", error.toStdString());
        });
}

void TimelineState::find(const QString& text) {
    search(text.toStdString());
    step_match(1);
}

void TimelineState::step_match(int direction) {
    if (searching_) {
        pending_step_ = direction;
    } else if (matches_ && !matches_->picks.empty()) {
        const std::shared_ptr<const Matches> matches = matches_;
        const std::vector<Pick>& picks = matches->picks;
        const auto first_in_view = std::ranges::lower_bound(picks, start_ns_, {}, [&](Pick pick) {
            return static_cast<double>(time_of(*arrangement_, pick).start_ns);
        });
        const std::int64_t from =
            match_index_ >= 0 ? match_index_ : first_in_view - picks.begin() - (direction > 0 ? 1 : 0);
        const std::int64_t index = (from + direction + std::ssize(picks)) % std::ssize(picks);
        go_to(picks[index]);
        match_index_ = index;
        Q_EMIT matches_changed();
    }
}

ExportJob TimelineState::export_job() const {
    ExportJob job{.opened_files = opened_files_, .compared = compared_};
    job.settings.choices = arrangement_->choices;
    job.settings.choices.pack = FigureSettings().choices.pack;
    const Interval view{std::llround(start_ns_), std::llround(end_ns_ - start_ns_)};
    job.settings.range = range_                                                  ? range_
                         : view.duration_ns < arrangement_->extent().duration_ns ? std::optional(view)
                                                                                 : std::nullopt;
    return job;
}

}  // namespace graphstep
