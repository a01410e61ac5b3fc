#pragma once

#include <atomic>

#include "core/export/job_files.h"
#include "views/window/window_parts.h"

namespace graphstep {

class UnsavedWork;

/// Opens files off the UI thread, with progress and Cancel, and closes them. Each load takes the place of one
/// that is under way.
class FileOpener : public QObject {
    Q_OBJECT
public:
    FileOpener(const WindowParts& parts, UnsavedWork& unsaved);
    ~FileOpener() override;

    /// A capture, a trace, a graph dump, a memory snapshot, a log, or a run's report or folder. `below` is a
    /// second file for its timeline.
    void open_file(const QString& path, const QString& below = {});
    void open_below(const QString& path);
    /// The folders of a job's nodes, or the files of its ranks.
    void open_job(const QStringList& paths);
    /// As a job, unless they are two files that are no ranks of one: those go one below the other.
    void open_several(const QStringList& paths);
    /// `find_earlier` runs on another thread, and gives what the findings are marked against, or null.
    /// A capture from the same folder as the open one takes over its engine.
    void open_capture(const QString& path, std::function<DocumentPtr(const Capture&)> find_earlier,
                      std::function<void()> done, std::int64_t kept_replay = 0);
    /// `find` runs on another thread.
    void open_ranks(std::function<JobFiles(const ImportProgress&)> find);

    void choose_file_to_open();
    void choose_folders_to_open();
    void choose_file_to_open_below();

    UnsavedWork& unsaved() const { return unsaved_; }
    void cancel_loading();
    void close_files();
    /// Closes all but a capture.
    void close_imports();

Q_SIGNALS:
    /// What was opened has turned out to be a run.
    void run_read(const Paths& folders, const RunReport& report);

private:
    template <typename Load, typename Done>
    void load_in_background(const QString& path, const Load& load, const Done& done,
                            bool closes_files = true);
    void show_stacked(const std::vector<OpenedFile>& ranks);
    void report_import(const std::vector<OpenedFile>& opened_files);

    WindowParts parts_;
    UnsavedWork& unsaved_;
    /// Of the load that is under way, if any.
    std::shared_ptr<std::atomic<bool>> loading_cancelled_;
};

}  // namespace graphstep
