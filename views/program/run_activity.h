#pragma once

#include "core/report/program_activity.h"
#include "views/run/program_run.h"

namespace graphstep {

/// Follows the logs of the open run's processes, off the UI thread.
class RunActivity : public QObject {
    Q_OBJECT

public:
    explicit RunActivity(const ProgramRun& run);

    /// These are null until the log has been read that far. For a capture that no log has, the first gives
    /// the first process.
    const ProgramActivity* process_of(int capture) const;
    const ProgramActivity::Graph* graph_of(int capture) const;
    /// The file of that process. Empty if the run has no log.
    std::filesystem::path log_of(int capture) const;
    /// The index in the report of that graph's capture, or `no_id`.
    int capture_of(const ProgramActivity::Graph& graph) const;
    /// Why a log could not be read, if so.
    const QString& problem() const { return problem_; }

Q_SIGNALS:
    void changed();

private:
    using Processes = std::map<std::filesystem::path, std::shared_ptr<const ProgramActivity>>;
    using Readers = std::map<std::filesystem::path, ProgramActivityReader>;

    void read_more();

    const ProgramRun& run_;
    Processes processes_;
    /// Only the job that is under way uses them.
    std::shared_ptr<Readers> readers_ = std::make_shared<Readers>();
    bool is_reading_ = false;
    bool is_outdated_ = false;
    QString problem_;
    QTimer poll_;
};

}  // namespace graphstep
