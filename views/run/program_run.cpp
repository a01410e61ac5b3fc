#include "views/run/program_run.h"

#include <spdlog/spdlog.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "views/run/shell_words.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

// Polled, because a network file system sends no notice of changes.
constexpr int report_poll_ms = 200;
constexpr int replacement_grace_ms = 1500;

/// The line number is left out, since an edit moves it.
bool made_alike(const ReportedCapture& left, const ReportedCapture& right) {
    const auto made_by = [](const ReportedCapture& capture) {
        return std::tuple(capture.made_by, capture.rank, capture.target.substr(0, capture.target.rfind(':')));
    };
    return made_by(left) == made_by(right);
}

}  // namespace

ProgramRun::ProgramRun() {
    poll_.setInterval(report_poll_ms);
    connect(&poll_, &QTimer::timeout, this, &ProgramRun::read_report);
}

void ProgramRun::start(const Launch& launch) {
    if (running()) {
        next_launch_ = launch;
        process_->kill(replacement_grace_ms);
        Q_EMIT state_changed();
        return;
    }
    RunReport blank{.folder = native_path(launch.working_folder())};
    std::ranges::transform(launch.command(), std::back_inserter(blank.command), native_path);
    replace(native_path(launch.output_folder()), std::move(blank), launch);
}

void ProgramRun::open(const std::vector<std::filesystem::path>& folders, RunReport report) {
    replace(folders.front(), std::move(report), {}, {folders.begin() + 1, folders.end()});
}

void ProgramRun::close() {
    replace({}, {}, {});
}

void ProgramRun::replace(std::filesystem::path folder, RunReport report, std::optional<Launch> launch,
                         std::vector<std::filesystem::path> other_nodes) {
    process_.reset();
    next_launch_.reset();
    if (!launch ||
        (report.command != report_.command && !(launch_ && launch_->command() == launch->command()))) {
        earlier_ = {};
    } else if (!report_.captures.empty()) {
        earlier_ = std::move(report_);
    }
    folder_ = std::move(folder);
    other_nodes_ = std::move(other_nodes);
    report_ = std::move(report);
    launch_ = std::move(launch);
    command_ending_.clear();
    stamp_ = launch_ ? report_stamp() : Stamp();
    if (launch_) {
        spdlog::info("running {}", command_text().toStdString());
        process_ = std::make_unique<RunProcess>(*launch_);
        connect(process_.get(), &RunProcess::printed, this, &ProgramRun::printed);
        connect(process_.get(), &RunProcess::ended, this, &ProgramRun::finish);
    }
    is_open() ? poll_.start() : poll_.stop();
    Q_EMIT replaced();
    Q_EMIT report_changed();
    Q_EMIT state_changed();
}

std::vector<std::filesystem::path> ProgramRun::all_folders() const {
    std::vector folders = other_nodes_;
    folders.insert(folders.begin(), folder_);
    return folders;
}

ProgramRun::Stamp ProgramRun::report_stamp() const {
    Stamp stamp;
    for (const std::filesystem::path& folder : all_folders()) {
        std::error_code missing;
        const std::filesystem::path file = report_file(folder);
        stamp.emplace_back(std::filesystem::last_write_time(file, missing),
                           std::filesystem::file_size(file, missing));
    }
    return stamp;
}

void ProgramRun::read_report() {
    if (const Stamp now = report_stamp(); std::exchange(stamp_, now) == now) {
        return;
    }
    try {
        report_ = other_nodes_.empty() ? read_run_report(folder_) : read_job_reports(all_folders());
    } catch (const InputError& error) {
        spdlog::debug("keeping the last report: {}", error.what());
        return;
    }
    Q_EMIT report_changed();
    Q_EMIT state_changed();
}

void ProgramRun::finish(const QString& how) {
    poll_.stop();
    // This is called from the process's own signal.
    process_.release()->deleteLater();
    command_ending_ = how;
    read_report();
    spdlog::info("graphstep run {}, with {}", how.toStdString(),
                 count_text(std::ssize(report_.captures), "capture"));
    Q_EMIT state_changed();
    if (const std::optional<Launch> next = std::exchange(next_launch_, {})) {
        start(*next);
    }
}

int ProgramRun::index_of(const std::filesystem::path& file) const {
    const auto found = std::ranges::find_if(report_.captures, [&](const ReportedCapture& capture) {
        std::error_code missing;
        return capture.file.filename() == file.filename() &&
               std::filesystem::equivalent(capture.file, file, missing);
    });
    return found == report_.captures.end() ? no_id : static_cast<int>(found - report_.captures.begin());
}

std::filesystem::path ProgramRun::earlier_file(int capture) const {
    const auto alike = std::bind_front(made_alike, std::cref(report_.captures[capture]));
    auto before = std::count_if(report_.captures.begin(), report_.captures.begin() + capture, alike);
    const auto found = std::ranges::find_if(
        earlier_.captures, [&](const ReportedCapture& other) { return alike(other) && before-- == 0; });
    return found == earlier_.captures.end() ? std::filesystem::path() : found->file;
}

QString ProgramRun::command_text() const {
    QStringList words;
    for (const std::string& word : report_.command) {
        words.append(qt_line(words.isEmpty() ? std::filesystem::path(word).filename().string() : word));
    }
    return join_shell_words(words) + (launch_ && !launch_->host.isEmpty() ? " on " + launch_->host : "");
}

QString ProgramRun::state_text() const {
    if (running()) {
        return stopping() ? "The program is being stopped" : "The program is running";
    }
    if (!report_.ending.empty()) {
        return "The program " + qt_line(report_.ending);
    }
    return launch_ ? "graphstep run " + command_ending_ + " before it could report; see the output"
                   : "The program is still running elsewhere, or its graphstep run was killed";
}

void ProgramRun::send_line(const QString& line) {
    if (takes_input()) {
        // A pipe has no echo of its own.
        Q_EMIT printed(line + '\n');
        process_->send(line + '\n');
    }
}

void ProgramRun::end_input() {
    if (takes_input()) {
        process_->end_input();
        Q_EMIT state_changed();
    }
}

void ProgramRun::stop() {
    if (running()) {
        next_launch_.reset();
        stopping() ? process_->kill(0) : process_->stop();
        Q_EMIT state_changed();
    }
}

}  // namespace graphstep
