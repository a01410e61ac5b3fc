#pragma once

#include <QObject>

#include "core/export/export_job.h"
#include "core/timeline/search.h"

namespace graphstep {

/// The one owner of what a timeline shows and of what is selected in it. Times are shown times.
class TimelineState : public QObject {
    Q_OBJECT

public:
    /// Slices of the first file that stand for something selected elsewhere.
    struct Highlight {
        RowId row = no_id;
        Interval time;
    };

    /// Forgets all choices. Without subjects it is closed.
    void open(std::vector<OpenedFile> opened_files);
    /// Keeps the choices, but for those about a second file that goes.
    void replace(std::vector<OpenedFile> opened_files);
    const std::vector<OpenedFile>& opened_files() const { return opened_files_; }
    /// Null unless the files are a job's ranks.
    const RankStack* stack() const {
        return opened_files_.empty() ? nullptr : opened_files_.front().stack.get();
    }
    /// Chooses the two of them that a diff compares.
    void compare(std::array<int, 2> members);
    /// It stays the same object until `arranged`.
    const Arrangement& arrangement() const { return *arrangement_; }
    std::shared_ptr<const Arrangement> shared_arrangement() const { return arrangement_; }
    void change(const std::function<void(TimelineChoices&)>& edit);
    /// Moves one file, so that this slice starts at time 0.
    void make_zero(Pick pick);

    double start_ns() const { return start_ns_; }
    double end_ns() const { return end_ns_; }
    void show(double start_ns, double end_ns);
    void show_all();
    /// With some room on both sides.
    void show_around(Interval time);
    /// Pans only if none of it is in view.
    void reveal(Interval time);

    const std::optional<Pick>& pick() const { return pick_; }
    const Neighbours& neighbours() const { return neighbours_; }
    const std::optional<Interval>& range() const { return range_; }
    const std::vector<Highlight>& highlights() const { return highlights_; }
    /// The range, else the slice's time, else that of the first highlight.
    std::optional<Interval> selected_time() const;
    void select(std::optional<Pick> pick);
    /// The same, after unfolding its lane and panning to it.
    void go_to(Pick pick);
    void select_range(Interval range);
    void set_highlights(std::vector<Highlight> highlights);
    /// Along its row, or along an arrow. `direction` is -1 or 1.
    void step_along_row(int direction);
    void follow_arrow(int direction);

    void search(const std::string& text);
    const std::string& searched() const { return searched_; }
    /// Searches, and goes to the next match.
    void find(const QString& text);
    /// Null without a search.
    const Matches* matches() const { return matches_.get(); }
    /// The place of the selected slice among the matches, or -1.
    std::int64_t match_index() const { return match_index_; }
    void step_match(int direction);

    /// What an export starts from: these lanes, and the selected range or else the view.
    ExportJob export_job() const;

Q_SIGNALS:
    void files_changed();
    void arranged();
    void view_changed();
    void selection_changed();
    void matches_changed();
    void compared_changed();
    /// The user wants a rank's capture opened. `op` and `compared_member` may be `no_id`.
    void rank_requested(int member, int op, int compared_member);

private:
    void arrange(TimelineChoices choices);

    std::vector<OpenedFile> opened_files_;
    std::optional<std::array<int, 2>> compared_;
    std::shared_ptr<const Arrangement> arrangement_ = std::make_shared<Arrangement>();
    double start_ns_ = 0;
    double end_ns_ = 1;
    std::optional<Pick> pick_;
    Neighbours neighbours_;
    std::optional<Interval> range_;
    std::vector<Highlight> highlights_;
    std::string searched_;
    std::shared_ptr<const Matches> matches_;
    std::int64_t match_index_ = -1;
    bool searching_ = false;
    /// A step that was asked for before the search had ended.
    int pending_step_ = 0;
};

}  // namespace graphstep
