#include "views/program/run_activity.h"

#include "core/base/error.h"
#include "views/session/background.h"
#include "views/theme/widgets.h"

namespace graphstep {

RunActivity::RunActivity(const ProgramRun& run) : run_(run) {
    constexpr int poll_ms = 400;
    poll_.start(poll_ms);
    connect(&poll_, &QTimer::timeout, this, [this] {
        if (is_outdated_ || (run_.is_open() && run_.report().ending.empty())) {
            read_more();
        }
    });
    connect(&run, &ProgramRun::replaced, this, [this] {
        processes_.clear();
        readers_ = std::make_shared<Readers>();
        is_reading_ = false;
        problem_.clear();
        Q_EMIT changed();
    });
    connect(&run, &ProgramRun::report_changed, this, &RunActivity::read_more);
}

void RunActivity::read_more() {
    is_outdated_ = is_reading_;
    if (is_reading_ || run_.report().logs.empty()) {
        return;
    }
    is_reading_ = true;
    const auto finish = [this, readers = readers_](const std::pair<Processes, QString>& read) {
        if (readers == readers_) {
            is_reading_ = false;
            for (const auto& [log, activity] : read.first) {
                processes_[log] = activity;
            }
            if (std::exchange(problem_, read.second) != read.second || !read.first.empty()) {
                Q_EMIT changed();
            }
        }
    };
    in_background(
        this,
        [readers = readers_, logs = run_.report().logs] {
            std::pair<Processes, QString> read;
            for (const std::filesystem::path& log : logs) {
                try {
                    if (ProgramActivityReader& reader = readers->try_emplace(log, log).first->second;
                        reader.read_more()) {
                        read.first[log] = std::make_shared<ProgramActivity>(reader.activity());
                    }
                } catch (const InputError& error) {
                    readers->erase(log);
                    read.second = qt(error.what());
                }
            }
            return read;
        },
        finish, [finish](const QString& error) { finish({{}, error}); });
}

const ProgramActivity* RunActivity::process_of(int capture) const {
    const std::string id = capture >= 0 && capture < std::ssize(run_.report().captures)
                               ? run_.report().captures[capture].id
                               : "";
    for (const auto& [log, activity] : processes_) {
        if (activity->graph_with_id(id) != nullptr) {
            return activity.get();
        }
    }
    return processes_.empty() ? nullptr : processes_.begin()->second.get();
}

const ProgramActivity::Graph* RunActivity::graph_of(int capture) const {
    const ProgramActivity* const process = process_of(capture);
    return process != nullptr && capture >= 0 && capture < std::ssize(run_.report().captures)
               ? process->graph_with_id(run_.report().captures[capture].id)
               : nullptr;
}

std::filesystem::path RunActivity::log_of(int capture) const {
    const auto found = std::ranges::find(processes_, process_of(capture),
                                         [](const auto& entry) { return entry.second.get(); });
    return found != processes_.end()    ? found->first
           : run_.report().logs.empty() ? ""
                                        : run_.report().logs.front();
}

int RunActivity::capture_of(const ProgramActivity::Graph& graph) const {
    const std::vector<ReportedCapture>& captures = run_.report().captures;
    const auto found = std::ranges::find(captures, graph.id, &ReportedCapture::id);
    return graph.id.empty() || found == captures.end() ? no_id : static_cast<int>(found - captures.begin());
}

}  // namespace graphstep
