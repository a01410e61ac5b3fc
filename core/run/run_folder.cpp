#include "core/run/run_folder.h"

#include <spdlog/fmt/ranges.h>
#include <sys/mman.h>
#include <unistd.h>

#include <ranges>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/base/messages.h"
#include "core/base/secrets.h"
#include "core/base/sort_unique.h"
#include "core/base/text.h"
#include "core/log/capture_file.h"
#include "core/log/source_excerpts.h"
#include "core/report/check_report.h"
#include "core/report/coverage_report.h"
#include "core/rules/evaluate.h"
#include "core/rules/library_causes.h"
#include "core/rules/registry.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

namespace fs = std::filesystem;

/// A copy takes the capture's place, so that a reader, or a crash, never meets half of the change.
void replace_capture(const fs::path& file, const Capture& capture) {
    StagedFile staged(file);
    if (capture.tensor_log.empty()) {
        fs::copy_file(file, staged.path(), fs::copy_options::overwrite_existing);
    }
    write_capture(staged.path(), capture);
    staged.commit();
}

}  // namespace

RunFolder::RunFolder(const fs::path& folder, std::vector<std::string> command, CiResults& results)
    : folder_(make_output_folder(folder)),
      inbox_(folder_),
      report_file_(inbox_.path()),
      events_in_memory_(::memfd_create("events", MFD_CLOEXEC)),
      results_(results),
      report_{with_secrets_masked(std::move(command)), fs::current_path()} {}

RunFolder::~RunFolder() {
    ::close(events_in_memory_);
}

std::string RunFolder::local_events() const {
    return fmt::format("/proc/{}/fd/{}", ::getpid(), events_in_memory_);
}

void RunFolder::write_report() {
    try {
        report_file_.write(run_report_json(report_));
        report_problem.clear();
    } catch (const InputError& error) {
        report_problem = error.what();
    }
}

bool RunFolder::take_events(const fs::path& file, std::streamoff& read) {
    std::ifstream events(file);
    const std::streamoff before = read;
    events.seekg(before);
    // A line without its end is still being written.
    for (std::string line; std::getline(events, line) && !events.eof(); read += std::ssize(line) + 1) {
        reporting_failure([&] { take(parse_json(line)); });
    }
    return read != before;
}

void RunFolder::collect() {
    // Programs often begin by deleting their output folder, which may hold this one.
    std::error_code ignored;
    const bool was_deleted = fs::create_directories(inbox(), ignored);
    if (was_deleted) {
        fs::permissions(inbox(), fs::perms::owner_all, ignored);
        read_from_file_ = 0;
    }
    const bool has_local_news = take_events(local_events(), read_from_memory_);
    const bool has_news = take_events(inbox() / "events", read_from_file_) || has_local_news;
    const bool is_batch_due = !kept_replays_.empty() && now_ns() >= next_batch_ns_;
    if (is_batch_due) {
        add_kept_replays();
    }
    if (has_news || is_batch_due || was_deleted) {
        write_report();
    }
}

bool RunFolder::job_hangs(double limit_s) {
    bool hangs = false;
    reporting_failure([&] {
        hangs = job_.hangs(limit_s);
        if (hangs) {
            job_.note_stop();
        }
    });
    return hangs;
}

void RunFolder::reporting_failure(const std::function<void()>& action) {
    try {
        action();
    } catch (const std::exception& error) {
        add_finding(unsaved_capture_finding(error.what()));
    }
}

void RunFolder::take(const Json& event) {
    const std::string kind = event.at("event");
    if (kind == "started") {
        outcome.has_imported_torch = true;
    } else if (kind == "startup-problem") {
        outcome.startup_problem = event.at("text");
    } else if (kind == "emulating" && !std::exchange(report_.emulated, true)) {
        print_message(
            "there is no GPU, so CUDA is emulated by the virtual GPU; its times and memory figures are not a "
            "GPU's");
    } else if (kind == "variables-supplied") {
        print_message("the program reads a launcher's variables, so they are set for rank 0 of 1");
    } else if (kind == "joined") {
        take_rank(event);
    } else if (kind == "source") {
        results_.acceptance().add_source(event.at("file"), cells_[event.at("file")] = event.at("text"));
    } else if (kind == "expected") {
        take_expected(event);
    } else if (kind == "test-findings") {
        answer_test(event);
    } else if (kind == "repeated") {
        outcome.repeated.merge(event.at("options").get<std::map<std::string, std::int64_t>>());
    } else if (kind == "matched") {
        outcome.choice(event.at("kind")).is_matched = true;
        if (event.value("in_compiled_code", false)) {
            print_message(fmt::format(
                "the {0} is a part of compiled code, where it has no calls of its own; so that code runs "
                "eagerly while the {0} is checked",
                event.at("kind").get<std::string>()));
        }
    } else if (kind == "near-names") {
        ChosenCalls& chosen = outcome.choice(event.at("kind"));
        chosen.near_names =
            event.at("names").empty() ? chosen.near_names : event.at("names").get<std::vector<std::string>>();
        chosen.skipped = std::max(chosen.skipped, event.at("skipped").get<std::int64_t>());
    } else if (kind == "log") {
        report_.logs.push_back(folder_ / fs::path(event.at("file").get<std::string>()).filename());
    } else if (kind == "log-full") {
        print_message(fmt::format("{} has reached --log-limit; later events are checked, but not stored",
                                  event.at("file").get<std::string>()));
    } else if (kind == "capture" && event.at("whole").get<bool>()) {
        unfinished_.erase(event.at("id").get<std::string>());
        publish(event.at("id"), event);
    } else if (kind == "capture") {
        unfinished_[event.at("id")] = event;
    } else if (kind == "replays") {
        for (const auto& [id, count] : event.at("counts").items()) {
            if (published_.contains(id)) {
                count.get_to(report_.captures[published_.at(id)].replays);
            }
        }
    } else if (kind == "kept-replay" && published_.contains(event.at("id"))) {
        kept_replays_[published_.at(event.at("id"))].push_back(event);
    } else if (kind == "coverage") {
        take_coverage(event);
    } else if (kind == "launcher-error") {
        launcher_error_ = event.at("finding").get<Finding>();
    } else if (kind == "finding" && published_.contains(event.value("id", ""))) {
        amend(event.at("id"), event.at("finding"), event.value("explains_failure", false));
    } else if (kind == "finding") {
        add_finding(event.at("finding"));
    }
}

void RunFolder::take_rank(const Json& event) {
    const Membership member = event.at("member");
    job_.add_rank(inbox() / fs::path(event.at("log").get<std::string>()).filename(), event.at("process"),
                  member);
    if (member.peers == Peers::supplied) {
        print_message("the program needs a process group, so it is given one of one rank");
    } else if (member.peers == Peers::imitated) {
        print_message(fmt::format("rank {} of {} is imitated; what its collectives receive is made up",
                                  member.rank, member.world_size));
    }
}

void RunFolder::take_coverage(const Json& event) {
    std::vector<FunctionCoverage>& functions = coverage_[event.at("process")] = event.at("functions");
    for (FunctionCoverage& function : functions) {
        for (CoveredGraph& graph : function.graphs) {
            const auto published = published_.find(graph.file);
            graph.file =
                published != published_.end() ? report_.captures[published->second].file.filename() : "";
        }
    }
    report_.coverage.clear();
    for (const auto& [process, own] : coverage_) {
        report_.coverage.insert(report_.coverage.end(), own.begin(), own.end());
    }
}

void RunFolder::take_expected(const Json& event) {
    tests_.expect(event);
    tests_.mark_expected(report_.findings, {});
    for (std::size_t index = 0; index < report_.captures.size(); ++index) {
        const ReportedCapture& capture = report_.captures[index];
        if (std::ranges::count(capture.findings, event.at("test").get<std::string>(), &Finding::test) > 0) {
            describe(index, CaptureReader(capture.file).read_summary().capture);
        }
    }
}

void RunFolder::answer_test(const Json& event) {
    add_kept_replays();
    write_file(inbox() / fs::path(event.at("reply").get<std::string>()).filename(),
               json_text(tests_.take_new(report_, event.at("test"), unsaved_source())));
}

UnsavedSource RunFolder::unsaved_source() const {
    return [this](const std::string& file) { return cells_.contains(file) ? cells_.at(file) : ""; };
}

void RunFolder::add_finding(Finding finding) {
    finding.run = finding.op = no_id;
    Capture holder{.options = {.folder = report_.folder}, .findings = {std::move(finding)}};
    add_source_excerpts(holder, unsaved_source());
    explain_library_causes(holder);
    results_.acceptance().apply(holder);
    tests_.mark_expected(holder.findings, {});
    finding = std::move(holder.findings.front());
    // Each rank has other addresses.
    const auto is_same = [&](Finding known) {
        known.diagram = finding.diagram;
        return known == finding;
    };
    if (std::ranges::none_of(report_.findings, is_same)) {
        report_.findings.push_back(std::move(finding));
    }
}

void RunFolder::publish(const std::string& id, const Json& event) {
    try {
        if (const std::string problem = event.value("problem", ""); !problem.empty()) {
            throw InputError("{}", problem);
        }
        move_into_folder(id, event);
    } catch (const std::exception&) {
        for (Json finding : event.value("findings", Json::array())) {
            finding.erase("run");
            finding.erase("op");
            finding.erase("replay");
            finding.update({{"test", event.value("test", "")}, {"accepted", ""}});
            add_finding(finding);
        }
        if (!event.value("problem", "").empty() || fs::exists(inbox() / fs::path(id).filename())) {
            throw;
        }
        add_finding(deleted_capture_finding());
    }
}

void RunFolder::move_into_folder(const std::string& id, const Json& event) {
    const fs::path staged = inbox() / fs::path(id).filename();
    const Capture capture = CaptureReader(staged).read_summary().capture;
    const std::string stem = fs::path(event.at("stem").get<std::string>()).filename();
    const fs::path file = claim_numbered_file(folder_, stem, ".gstep", last_number_[stem]);
    fs::rename(staged, file);
    published_[id] = report_.captures.size();
    report_.captures.push_back(
        {.file = file, .rank = event.at("rank"), .id = id, .test = event.value("test", "")});
    texts_.emplace_back();
    describe(texts_.size() - 1, capture);
    print_message(fmt::format("saved {} ({})", fs::proximate(file).string(), target_text(capture.options)));
}

void RunFolder::amend(const std::string& id, Finding finding, bool explains_failure) {
    const std::size_t index = published_.at(id);
    const fs::path& file = report_.captures[index].file;
    if (!fs::exists(file)) {
        return add_finding(std::move(finding));
    }
    Capture capture = CaptureReader(file).read();
    graphstep::add_finding(capture, std::move(finding), explains_failure);
    add_source_excerpts(capture, unsaved_source());
    explain_library_causes(capture);
    describe(index, capture);
    replace_capture(file, capture);
}

void RunFolder::add_kept_replays() {
    constexpr std::int64_t pause_over_work = 5;
    const std::int64_t began_ns = now_ns();
    for (const auto& [index, events] : std::exchange(kept_replays_, {})) {
        const fs::path& file = report_.captures[index].file;
        if (!fs::exists(file)) {
            continue;
        }
        try {
            Capture capture = CaptureReader(file).read();
            for (const Json& event : events) {
                const KeptReplay kept = event.at("replay");
                if (event.at("log") == capture.tensor_log &&
                    (capture.kept_replays.empty() || capture.kept_replays.back().number < kept.number)) {
                    capture.kept_replays.push_back(kept);
                }
            }
            replace_capture(file, capture);
            describe(index, capture);
        } catch (const std::exception& error) {
            add_finding(finding_of(
                "not-kept",
                fmt::format("Replays of {} were not kept: {}.", file.filename().string(), error.what()),
                "The verdict does not depend on it."));
        }
    }
    next_batch_ns_ = now_ns() + pause_over_work * (now_ns() - began_ns);
}

void RunFolder::describe(std::size_t index, Capture capture) {
    ReportedCapture& reported = report_.captures[index];
    for (Finding& finding : capture.findings) {
        finding.test = finding.test.empty() ? reported.test : finding.test;
    }
    tests_.mark_expected(capture.findings, reported.id);
    results_.acceptance().apply(capture);
    reported.set_result(check_json(capture));
    texts_[index] = fmt::format("== {}\n{}{}\n", printable(fs::proximate(reported.file).string()),
                                check_text(capture, results_.shows_accepted()),
                                kept_replays_text(capture, fs::proximate(reported.file)));
}

void RunFolder::close(std::string ending, bool succeeded, bool interrupted) {
    collect();
    add_kept_replays();
    std::vector<std::pair<std::string, Json>> rest(unfinished_.begin(), unfinished_.end());
    std::ranges::stable_sort(rest, {}, [](const auto& entry) { return entry.second.value("rank", 0); });
    for (const auto& entry : rest) {
        reporting_failure([&] { publish(entry.first, entry.second); });
    }
    std::erase_if(report_.logs, [](const fs::path& log) { return !fs::exists(log); });
    sort_unique(report_.logs);
    reporting_failure([&] { job_.close(folder_, succeeded, interrupted, report_); });
    // The job's findings have gone straight into the report.
    for (Finding& finding : std::exchange(report_.findings, {})) {
        add_finding(std::move(finding));
    }
    if (launcher_error_ && !interrupted && report_.verdict() != Verdict::not_replayable) {
        add_finding(*launcher_error_);
    }
    report_.ending = std::move(ending);
}

std::string RunFolder::text() const {
    Capture outer{.options = {.folder = report_.folder}, .findings = report_.findings};
    add_source_excerpts(outer, unsaved_source());
    std::multimap<int, std::string_view> by_rank;
    for (std::size_t index = 0; index < texts_.size(); ++index) {
        by_rank.emplace(report_.captures[index].rank, texts_[index]);
    }
    return fmt::format("{}{}{}", fmt::join(by_rank | std::views::values, ""), coverage_text(report_.coverage),
                       findings_text(outer, results_.shows_accepted()));
}

}  // namespace graphstep
