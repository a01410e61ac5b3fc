#pragma once

#include "core/analysis/finding_changes.h"
#include "views/session/breakpoint_list.h"
#include "views/session/comparison.h"
#include "views/session/inspection.h"
#include "views/session/navigator.h"
#include "views/session/playback.h"
#include "views/session/visited_places.h"
#include "views/session/watch_list.h"

namespace graphstep {

/// The one owner of the open capture and of what is selected in it. Panels listen to it, never to each other.
class Session : public QObject {
    Q_OBJECT

public:
    Session();

    /// `earlier` is the capture that this one repeats, if any. A null document closes the session. Without a
    /// `kept_replay`, it shows that of its first finding if there is one, and else the capture's inputs.
    void open(DocumentPtr document, std::unique_ptr<EngineLink> link = {}, const DocumentPtr& earlier = {},
              std::int64_t kept_replay = 0);
    /// Takes that replay's inputs and state, and drops the what-ifs. `then` is called if the engine agrees.
    void show_kept_replay(std::int64_t number, std::function<void()> then = {});
    const DocumentPtr& document() const { return document_; }
    ReplayEngine& engine() { return engine_; }
    Playback& playback() { return playback_; }
    Inspection& inspection() { return inspection_; }
    BreakpointList& breakpoints() { return breakpoints_; }
    WatchList& watches() { return watches_; }
    Navigator& navigator() { return navigator_; }
    VisitedPlaces& visited() { return visited_; }
    /// Set if the capture repeats an earlier one.
    const std::optional<FindingChanges>& changes() const { return changes_; }

    /// The file of that earlier one, or nothing.
    const std::filesystem::path& previous_capture() const { return previous_capture_; }
    /// The schedule and what follows from it. Null without a document.
    const TaskViewPtr& tasks() const { return tasks_; }
    /// 0 for no cap.
    void cap_streams(int cap);
    /// As `errors_by_op` gives them for the comparison; empty until its values are known.
    const std::vector<double>& op_errors() const { return op_errors_; }
    void set_op_errors(std::vector<double> errors);

    /// The op after which values are shown. For a group it is the last. `no_id` if the run has no ops.
    OpId op() const { return node_ == no_id ? no_id : document_->outline[node_].end_op - 1; }
    NodeId node() const { return node_; }
    void select_node(NodeId node);
    void select_op(OpId op);

    /// The stack to show: the selection's, or that of the finding or difference that led to it.
    const std::vector<Frame>& stack() const { return stack_; }
    /// The capture whose source lines `stack` refers to.
    const Capture& stack_source() const { return stack_source_->capture; }
    void show_stack(std::vector<Frame> stack, DocumentPtr source = {});
    /// Which frame of the selection's own stack the source is shown for, as `Variables::find` takes it.
    int frame() const { return frame_; }
    void set_frame(int frame);

    int finding() const { return finding_; }
    void select_finding(int index);
    /// Wraps around.
    void step_finding(int direction);

    const ComparisonPtr& comparison() const { return comparison_; }
    /// Of the ops alone. Without a run, it takes the first that differs; with `no_id`, none.
    void compare_with_run(std::optional<int> run);
    /// For a retrace, it also replays on that one's inputs, so that tensors can be compared.
    void make_run_the_reference(int run);
    void compare_with_file(const QString& path);
    void compare_with_previous_capture();
    /// The error that counts as a difference, as a fraction of the reference tensor's largest magnitude.
    /// Nothing lets each dtype have its own.
    std::optional<double> tolerance() const { return tolerance_; }
    double tolerance_for(std::string_view dtype) const;
    void set_tolerance(std::optional<double> tolerance);
    int difference() const { return difference_; }
    void select_difference(int hunk);
    void step_difference(int direction);

Q_SIGNALS:
    /// While the old document and its selection are still there, and once the new one has its own.
    void closing();
    void opened();
    void document_changed();
    void tolerance_changed();
    void tasks_changed();
    void op_errors_changed();
    void selection_changed();
    void stack_changed();
    void frame_changed();
    void finding_selected();
    void comparison_changed();
    void difference_selected();
    void failed(const QString& message);

private:
    void compare(std::function<ComparisonPtr()> make);
    void follow_reference();
    OpId shown_op_for(const Finding& finding) const;

    DocumentPtr document_;
    TaskViewPtr tasks_;
    int schedules_started_ = 0;
    std::vector<double> op_errors_;
    ReplayEngine engine_;
    std::optional<FindingChanges> changes_;
    std::filesystem::path previous_capture_;
    /// Keeps that file, if it is temporary.
    std::shared_ptr<TemporaryFolder> previous_scratch_;
    std::optional<double> tolerance_;
    /// What the comparison was last made to follow: the kind of reference, and a run or kept replays.
    std::tuple<ReferenceKind, std::int64_t, std::vector<std::int64_t>> followed_reference_;
    NodeId node_ = no_id;
    std::vector<Frame> stack_;
    DocumentPtr stack_source_;
    int frame_ = no_id;
    int finding_ = no_id;
    ComparisonPtr comparison_;
    int comparisons_started_ = 0;
    int difference_ = no_id;
    Playback playback_{engine_};
    BreakpointList breakpoints_;
    Inspection inspection_{*this};
    Navigator navigator_{*this};
    WatchList watches_;
    VisitedPlaces visited_{*this};
};

}  // namespace graphstep
