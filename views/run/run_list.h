#pragma once

#include <QSplitter>

#include "views/run/program_run.h"

class QTextBrowser;
class QTreeWidget;
class QTreeWidgetItem;

namespace graphstep {

/// A run's captures with their findings, below the findings that belong to none, and the chosen one in full.
class RunList : public QSplitter {
    Q_OBJECT

public:
    explicit RunList(const ProgramRun& run);

    /// That of the current row, or `no_id`.
    int chosen_capture() const { return chosen().capture; }

Q_SIGNALS:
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
    QTreeWidget* list_;
    QTextBrowser* details_;
    QString details_html_;
    /// Until then, the selection goes to the first failure.
    bool user_chose_ = false;
};

}  // namespace graphstep
