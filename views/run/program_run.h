#pragma once

#include <memory>

#include "views/run/run_process.h"

namespace graphstep {

/// The one owner of the open run: its report, and its process if this window started it.
class ProgramRun : public QObject {
    Q_OBJECT

public:
    ProgramRun();

    /// A program that is still running is ended first. `launch` must have no problem.
    void start(const Launch& launch);
    /// A run that was made elsewhere. Its report is followed, since it may still be under way.
    /// It has a folder for each node.
    void open(const std::vector<std::filesystem::path>& folders, RunReport report);
    void close();

    bool is_open() const { return !folder_.empty(); }
    std::filesystem::path folder() const { return report_file(folder_).parent_path(); }
    const std::vector<std::filesystem::path>& other_nodes() const { return other_nodes_; }
    const RunReport& report() const { return report_; }
    /// Set if this window started it.
    const std::optional<Launch>& launch() const { return launch_; }
    /// The index in the report of the capture in `file`, or `no_id`.
    int index_of(const std::filesystem::path& file) const;
    /// The same capture in the run before, if that was of the same program. Else empty.
    std::filesystem::path earlier_file(int capture) const;
    /// "python train.py --epochs 1"
    QString command_text() const;
    /// "The program is running", "The program exited with status 1"
    QString state_text() const;

    bool running() const { return process_ != nullptr; }
    bool stopping() const { return running() && process_->stopping(); }
    bool takes_input() const { return running() && process_->takes_input(); }
    void send_line(const QString& line);
    void end_input();
    /// Asks the program to end, and kills it if asked again.
    void stop();

Q_SIGNALS:
    /// Another run, or none, has taken the place of the last.
    void replaced();
    void report_changed();
    void state_changed();
    void printed(const QString& text);

private:
    using Stamp = std::vector<std::pair<std::filesystem::file_time_type, std::uintmax_t>>;

    void replace(std::filesystem::path folder, RunReport report, std::optional<Launch> launch,
                 std::vector<std::filesystem::path> other_nodes = {});
    std::vector<std::filesystem::path> all_folders() const;
    Stamp report_stamp() const;
    void read_report();
    void finish(const QString& how);

    std::filesystem::path folder_;
    std::vector<std::filesystem::path> other_nodes_;
    RunReport report_;
    RunReport earlier_;
    std::optional<Launch> launch_;
    std::optional<Launch> next_launch_;
    /// Of the report that was last read or, in a used folder, of the one that an earlier run left.
    Stamp stamp_;
    QString command_ending_;
    QTimer poll_;
    std::unique_ptr<RunProcess> process_;
};

}  // namespace graphstep
