#pragma once

#include <QSplitter>

#include "views/program/run_activity.h"

class QTextBrowser;
class QTreeWidget;
class QTreeWidgetItem;

namespace graphstep {

class DiagramView;

/// A run's captures with their findings, below the findings that belong to none, and the chosen one in full.
class RunList : public QSplitter {
    Q_OBJECT

public:
    RunList(const ProgramRun& run, const RunActivity& activity);

    /// That of the current row, or `no_id`.
    int chosen_capture() const { return chosen().capture; }
    /// Makes that row the current one. `finding` may be `no_id`.
    void select(int capture, int finding);

Q_SIGNALS:
    void current_changed();
    /// With a `reference`, the two are to be compared.
    void replay_chosen(int capture, std::int64_t replay, std::int64_t reference);
    /// `finding` may be `no_id`.
    void capture_chosen(int capture, int finding);
    void failed(const QString& message);

private:
    /// The capture is `no_id` for the program's own row, and the finding is for a row that is no finding's.
    struct Choice {
        int capture = no_id;
        int finding = no_id;
    };

    void refresh();
    Choice chosen() const;
    /// That of the current row, or else the first below it. It may be null.
    const Finding* shown_finding() const;
    void show_details(bool with_library_frames);
    void activate();
    void follow_link(const QUrl& link);
    void edit(const Frame* place);

    const ProgramRun& run_;
    const RunActivity& activity_;
    QTreeWidget* list_;
    QTextBrowser* details_;
    DiagramView* diagram_;
    QWidget* diagram_area_;
    QString details_html_;
    /// Until then, the selection goes to the first failure.
    bool user_chose_ = false;
};

}  // namespace graphstep
