#include "app/command/run_folder.h"

#include <fcntl.h>
#include <spdlog/fmt/ranges.h>
#include <unistd.h>

#include <cstring>
#include <ranges>

#include "core/base/error.h"
#include "core/base/messages.h"
#include "core/base/text.h"
#include "core/io/capture_file.h"
#include "core/io/check_report.h"
#include "core/io/source_excerpts.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

namespace fs = std::filesystem;

fs::path usable_folder(const fs::path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) {
        throw InputError("cannot make the folder {}: {}", folder.string(), error.message());
    }
    if (fs::exists(folder / run_report_name) && !fs::is_empty(folder / run_report_name) &&
        !is_run_report(folder)) {
        throw InputError("{} exists and is no report of graphstep's, so it will not be replaced",
                         (folder / run_report_name).string());
    }
    return fs::canonical(folder);
}

/// Makes the first file that is free, so that no capture of an earlier run is replaced.
fs::path claim_name(const fs::path& folder, const std::string& stem, int& number) {
    while (true) {
        fs::path file = folder / fmt::format("{}-{}.gstep", stem, ++number);
        if (const int descriptor = ::open(file.c_str(), O_CREAT | O_EXCL | O_WRONLY, 0666); descriptor >= 0) {
            ::close(descriptor);
            return file;
        }
        if (errno != EEXIST) {
            throw InputError("cannot write {}: {}", file.string(), std::strerror(errno));
        }
    }
}

}  // namespace

RunFolder::RunFolder(const fs::path& folder, std::vector<std::string> command)
    : folder_(usable_folder(folder)), inbox_(folder_), report_{std::move(command), fs::current_path()} {}

void RunFolder::write_report() const {
    write_file(folder_ / run_report_name, json_text(run_report_json(report_), 2) + "\n");
}

void RunFolder::collect() {
    std::ifstream events(inbox() / "events");
    const std::streamoff before = events_read_;
    events.seekg(before);
    // A line without its end is still being written.
    for (std::string line; std::getline(events, line) && !events.eof();
         events_read_ += std::ssize(line) + 1) {
        reporting_failure([&] { take(parse_json(line)); });
    }
    if (events_read_ != before) {
        write_report();
    }
}

void RunFolder::reporting_failure(const std::function<void()>& action) {
    try {
        action();
    } catch (const std::exception& error) {
        add_finding(
            {.rule = "not-recorded",
             .message = fmt::format("graphstep could not save a capture or a finding: {}", error.what())});
    }
}

void RunFolder::take(const Json& event) {
    const std::string kind = event.at("event");
    if (kind == "started") {
        watched = true;
    } else if (kind == "obstacle") {
        obstacle = event.at("text");
    } else if (kind == "emulating" && !std::exchange(report_.emulated, true)) {
        print_message(
            "there is no GPU, so CUDA is emulated on the CPU; times and memory figures mean nothing");
    } else if (kind == "variables-supplied") {
        print_message("the program reads a launcher's variables, so they are set for rank 0 of 1");
    } else if (kind == "joined") {
        take_rank(event);
    } else if (kind == "module-matched") {
        module_matched = true;
    } else if (kind == "near-names") {
        near_names =
            event.at("names").empty() ? near_names : event.at("names").get<std::vector<std::string>>();
    } else if (kind == "capture" && event.at("whole").get<bool>()) {
        unfinished_.erase(event.at("id").get<std::string>());
        publish(event.at("id"), event);
    } else if (kind == "capture") {
        unfinished_[event.at("id")] = event;
    } else if (kind == "echo") {
        echo_ = event.at("finding").get<Finding>();
    } else if (kind == "finding" && published_.contains(event.value("id", ""))) {
        amend(event.at("id"), event.at("finding"));
    } else if (kind == "finding") {
        add_finding(event.at("finding"));
    }
}

void RunFolder::take_rank(const Json& event) {
    const Membership member = event.at("member");
    job.add_rank(inbox() / fs::path(event.at("log").get<std::string>()).filename(), event.at("process"),
                 member);
    if (member.peers == Peers::supplied) {
        print_message("the program needs a process group, so it is given one of one rank");
    } else if (member.peers == Peers::imitated) {
        print_message(fmt::format("rank {} of {} is imitated; what its collectives receive is made up",
                                  member.rank, member.world_size));
    }
}

void RunFolder::add_finding(Finding finding) {
    finding.run = finding.op = no_id;
    if (std::ranges::count(report_.findings, finding) == 0) {
        report_.findings.push_back(std::move(finding));
    }
}

void RunFolder::publish(const std::string& id, const Json& event) {
    const fs::path staged = inbox() / fs::path(id).filename();
    roll_back_capture(staged);
    const Capture capture = CaptureReader(staged).read();
    const std::string stem = fs::path(event.at("stem").get<std::string>()).filename();
    const fs::path file = claim_name(folder_, stem, last_number_[stem]);
    fs::rename(staged, file);
    published_[id] = report_.captures.size();
    report_.captures.push_back({file, event.at("rank")});
    texts_.emplace_back();
    describe(texts_.size() - 1, capture);
    print_message(fmt::format("saved {} ({})", fs::proximate(file).string(), capture.options.target));
}

void RunFolder::amend(const std::string& id, Finding finding) {
    const std::size_t index = published_.at(id);
    const fs::path& file = report_.captures[index].file;
    Capture capture = CaptureReader(file).read();
    finding.run = finding.op == no_id ? no_id : capture.captured_run();
    if (finding.severity == Severity::error && capture.verdict == Verdict::replayable) {
        capture.verdict = Verdict::not_replayable;
    }
    capture.findings.insert(
        std::ranges::upper_bound(capture.findings, finding.severity, {}, &Finding::severity),
        std::move(finding));
    add_source_excerpts(capture);
    describe(index, capture);
    CaptureWriter(file).commit(capture);
}

void RunFolder::describe(std::size_t index, const Capture& capture) {
    ReportedCapture& reported = report_.captures[index];
    reported.set_result(check_json(capture));
    texts_[index] =
        fmt::format("== {}\n{}\n", printable(fs::proximate(reported.file).string()), check_text(capture));
}

void RunFolder::close(std::string ending, bool succeeded, bool interrupted) {
    collect();
    std::vector<std::pair<std::string, Json>> rest(unfinished_.begin(), unfinished_.end());
    std::ranges::stable_sort(rest, {}, [](const auto& entry) { return entry.second.value("rank", 0); });
    for (const auto& entry : rest) {
        reporting_failure([&] { publish(entry.first, entry.second); });
    }
    reporting_failure([&] { job.close(folder_, succeeded, interrupted, report_); });
    if (echo_ && !interrupted && !report_.has_error()) {
        add_finding(*echo_);
    }
    report_.ending = std::move(ending);
}

std::string RunFolder::text() const {
    Capture outer{.options = {.folder = report_.folder}, .findings = report_.findings};
    add_source_excerpts(outer);
    std::multimap<int, std::string_view> by_rank;
    for (std::size_t index = 0; index < texts_.size(); ++index) {
        by_rank.emplace(report_.captures[index].rank, texts_[index]);
    }
    return fmt::format("{}{}", fmt::join(by_rank | std::views::values, ""), findings_text(outer));
}

}  // namespace graphstep
