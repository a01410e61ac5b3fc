#pragma once

#include <QObject>

#include "core/debugger/stepping.h"

namespace graphstep {

class Session;

/// Carries out the debugger's commands: moves the session's selection to where `Stepping` or the engine says,
/// and reports why it stopped there.
class Navigator : public QObject {
    Q_OBJECT

public:
    struct Report {
        QString text;
        /// One of the tones in resources/window.qss.
        const char* tone = "";
        /// The label of a button beside it, and what that does.
        QString offer;
        std::function<void()> accept;
    };

    explicit Navigator(Session& session);

    /// `direction` is 1 or -1. These go on into the next or the previous replay, if there is one.
    void step_op(int direction);
    void step_over(int direction);
    void step_line(int direction);
    void step_kernel(int direction);
    void step_into();
    void step_out();

    void resume(bool backwards);
    /// Breakpoints on the way stop it first.
    void run_to(NodeId node);
    /// To the next time that the line runs, or else back to the last.
    void run_to(const Frame& line);
    void run_to_first_nan();
    /// Without a reference, takes the model's own calls as one.
    void run_to_first_mismatch();
    /// Makes that kept replay the reference, and runs to the first difference from it.
    void compare_with_replay(std::int64_t number);

    /// `place` is written as a breakpoint's is. Returns what is wrong with it, if anything.
    QString go_to(const std::string& place);
    void go_to(Cursor cursor);
    /// Selects the op, with that tensor or another view of its storage in the inspector.
    void go_to_tensor(OpId op, TensorId tensor, bool as_output);
    /// Of the inspected tensor or, if that is the selected op's own result, of its first computed operand.
    void go_to_producer();
    std::vector<OpId> consumers() const;
    /// From a backward op to its forward op, or the other way.
    void go_to_other_pass();

    /// Empty once the selection has moved on.
    const Report& report() const { return report_; }
    void set_report(Report report);

Q_SIGNALS:
    void arrived_at_mismatch();
    void reported();

private:
    Stepping stepping() const;
    void arrive(Cursor cursor, Report report);
    bool is_past_failure(Cursor place) const;
    void step_to(std::optional<Cursor> next);
    void search(bool backwards, Cursor until);
    void finish_search(const Stop& stop, bool backwards);
    void show_operand(const Stop& stop);
    void ask(const auto& request, std::function<void(const Stop&)> done);
    /// `again` repeats the search.
    void show_first(const Stop& stop, const QString& nothing, const std::function<void()>& again);
    /// "on the capture's inputs"
    QString searched_text() const;
    /// For a search that has found nothing, and has not been through all the kept replays.
    void offer_kept_replays(Report& report, const std::function<void()>& again);
    void stop_at_failure();

    Session& session_;
    Report report_;
};

}  // namespace graphstep
