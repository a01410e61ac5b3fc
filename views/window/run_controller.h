#pragma once

#include "views/window/file_opener.h"

namespace graphstep {

/// Runs a program from the window, and goes between its list, its captures and its ranks.
class RunController : public QObject {
    Q_OBJECT
public:
    RunController(const WindowParts& parts, FileOpener& opener);

    /// The dialog begins with the last launch, unless one is given.
    void ask_for_launch(const std::optional<Launch>& given = {});
    void run_again();
    /// Whether the run's list or one of its captures is in front.
    bool is_showing_run() const { return parts_.pages.is_run_in_front() || shown_run_capture() != no_id; }
    void show_run();
    void keep_next_replay();
    bool can_show_ranks() const;
    /// Those of the run, or those that the open capture was reached from.
    void show_ranks();
    /// Of the process that made the chosen capture.
    void show_memory();
    /// Closes the run if its list is in front, and else the open file.
    void close_front();

Q_SIGNALS:
    /// What can be done with the run may have changed.
    void changed();

private:
    void follow_run();
    void launch(const Launch& chosen);
    /// `action` ends the run, so while the program is running it is only offered.
    void once_run_is_stopped(const QString& offer, std::function<void()> action);
    void open_run(const Paths& folders, const RunReport& report);
    /// The open capture's index in the run's report, or `no_id`.
    int shown_run_capture() const;
    bool shown_capture_has_new_findings() const;
    void offer_new_findings();
    /// `then` is called once it is shown, with that kept replay unless it is 0.
    void show_run_capture(int index, std::int64_t kept_replay, std::function<void()> then);
    void open_run_capture(int index, int finding);
    /// With a `reference`, it runs to their first difference.
    void open_replay(int index, std::int64_t replay, std::int64_t reference);
    void open_rank(int member, OpId op, int compared_member);

    WindowParts parts_;
    FileOpener& opener_;
    /// The ranks that the open capture was reached from, if it was.
    Paths rank_files_;
};

}  // namespace graphstep
