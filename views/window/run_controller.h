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
    bool can_show_ranks() const;
    /// Those of the run, or those that the open capture was reached from.
    void show_ranks();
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
    void open_run_capture(int index, int finding);
    void open_rank(int member, OpId op, int compared_member);

    WindowParts parts_;
    FileOpener& opener_;
    /// The ranks that the open capture was reached from, if it was.
    Paths rank_files_;
};

}  // namespace graphstep
