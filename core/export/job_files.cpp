#include "core/export/job_files.h"

#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/export/opened_file.h"
#include "core/import/trace_import.h"
#include "core/log/capture_file.h"
#include "core/report/run_names.h"

namespace graphstep {
namespace {

bool is_folder(const std::filesystem::path& path) {
    std::error_code missing;
    return std::filesystem::is_directory(path, missing);
}

/// A damaged report counts, so that reading it says what is wrong.
bool holds_report(const std::filesystem::path& folder) {
    std::error_code missing;
    return std::filesystem::exists(folder / run_report_name, missing);
}

Paths entries_of(const std::filesystem::path& folder) {
    std::error_code error;
    Paths entries;
    for (std::filesystem::directory_iterator at(folder, error), end; !error && at != end;
         at.increment(error)) {
        if (!at->path().filename().string().starts_with('.')) {
            entries.push_back(at->path());
        }
    }
    if (error) {
        throw InputError("cannot list {}: {}", folder.string(), error.message());
    }
    std::ranges::sort(entries);
    return entries;
}

/// "rank3", "rank_3" or "rank-3".
std::optional<int> rank_in_name(const std::filesystem::path& file) {
    constexpr std::size_t most_digits = 7;
    const std::string name = lowercase(file.filename().string());
    std::size_t at = name.rfind("rank");
    if (at == std::string::npos) {
        return std::nullopt;
    }
    at += std::string_view("rank").size();
    at += name[at] == '_' || name[at] == '-' ? 1 : 0;
    const std::string digits = name.substr(at, name.find_first_not_of("0123456789", at) - at);
    return digits.empty() || digits.size() > most_digits ? std::nullopt : std::optional(std::stoi(digits));
}

/// Nothing if the file does not say which rank it is of.
std::optional<RankFile> stated_rank(const std::filesystem::path& file, const ImportProgress& progress) {
    const FileKind kind = kind_of_file(file);
    const std::optional<Membership> membership =
        kind == FileKind::trace     ? membership_of_trace(file, progress)
        : kind == FileKind::capture ? std::optional(CaptureReader(file).read().environment.job)
                                    : std::nullopt;
    return membership && membership->peers != Peers::none ? std::optional(RankFile{file, kind, *membership})
                                                          : std::nullopt;
}

RankFile identify_rank(const std::filesystem::path& file, const ImportProgress& progress,
                       int& named_by_file) {
    if (std::optional<RankFile> stated = stated_rank(file, progress)) {
        return std::move(*stated);
    }
    const FileKind kind = kind_of_file(file);
    const std::optional<int> rank = rank_in_name(file);
    if (kind != FileKind::trace || !rank) {
        throw InputError("{} is {} that does not say which rank it is of{}", file.string(), name_of(kind),
                         kind == FileKind::trace
                             ? "; put that in its name, as in rank3.json, or compare it with --against"
                             : "");
    }
    ++named_by_file;
    return {file, kind, {Peers::real, *rank, 0}};
}

/// The profiler's handler writes a file for each cycle, so a rank may have several.
void add_folder(const std::filesystem::path& folder, const ImportProgress& progress, JobFiles& job,
                int& named_by_file) {
    std::set<int> seen;
    std::vector<std::string> unusable;
    std::vector<std::string> later;
    for (const std::filesystem::path& file : entries_of(folder)) {
        const std::string extension = lowercase(file.extension());
        if (is_folder(file) || (extension != ".json" && extension != ".gz" && extension != ".gstep")) {
            continue;
        }
        // Outside the handler below, since it cancels by throwing.
        progress(0);
        try {
            RankFile found = identify_rank(file, progress, named_by_file);
            if (seen.insert(found.membership.rank).second) {
                job.ranks.push_back(std::move(found));
            } else {
                later.push_back(file.filename());
            }
        } catch (const InputError& error) {
            unusable.emplace_back(error.what());
        }
    }
    if (seen.empty()) {
        throw InputError("{} has no {} of graphstep run, and no trace or capture of a rank{}",
                         folder.string(), run_report_name, unusable.empty() ? "" : ": " + unusable.front());
    }
    if (!unusable.empty()) {
        job.notes.push_back(fmt::format(
            "{} left out: {}", count_text(unusable.size(), "file was", "files were"), unusable.front()));
    }
    if (!later.empty()) {
        job.notes.push_back(fmt::format("each rank's first file is shown, and {} left out, such as {}",
                                        count_text(later.size(), "later one was", "later ones were"),
                                        later.front()));
    }
}

/// Equal for the captures that the same code made on each rank.
std::vector<std::tuple<RecordingSource, std::string, int>> capture_roles(const RunReport& report) {
    std::map<std::tuple<int, RecordingSource, std::string>, int> counts;
    std::vector<std::tuple<RecordingSource, std::string, int>> roles;
    for (const ReportedCapture& capture : report.captures) {
        // Ranks that hang may do so on different lines.
        const std::string target = capture.made_by == RecordingSource::step ? "" : capture.target;
        roles.emplace_back(capture.made_by, target, counts[{capture.rank, capture.made_by, target}]++);
    }
    return roles;
}

}  // namespace

bool names_a_job(const Paths& paths) {
    return paths.size() > 1 || is_folder(paths.at(0)) || is_run_report(paths.at(0));
}

Paths run_folders(const Paths& paths) {
    Paths folders;
    Paths others;
    for (const std::filesystem::path& path : paths) {
        const std::size_t before = folders.size();
        if (is_folder(path) && holds_report(path)) {
            folders.push_back(path);
        } else if (is_folder(path)) {
            std::ranges::copy_if(entries_of(path), std::back_inserter(folders),
                                 [](const auto& entry) { return is_folder(entry) && is_run_report(entry); });
        } else if (is_run_report(path)) {
            // A numbered report stands for its run, since its folder stands for another.
            folders.push_back(path.filename() != run_report_name ? path
                              : path.has_parent_path()           ? path.parent_path()
                                                                 : ".");
        }
        if (folders.size() == before) {
            others.push_back(path);
        }
    }
    if (!folders.empty() && !others.empty()) {
        std::error_code ignored;
        throw InputError("{} is a folder of graphstep run, but {} {}", folders.front().string(),
                         others.front().string(),
                         std::filesystem::exists(others.front(), ignored) ? "is not" : "does not exist");
    }
    return folders;
}

RunReport read_nodes(const Paths& folders) {
    std::map<int, std::size_t> holders;
    for (std::size_t node = 0; node < folders.size() && folders.size() > 1; ++node) {
        for (const ReportedCapture& capture : read_run_report(folders[node]).captures) {
            if (const std::size_t holder = holders.try_emplace(capture.rank, node).first->second;
                holder != node) {
                throw InputError("{} and {} both hold rank {}, so they are not nodes of one job",
                                 folders[holder].string(), folders[node].string(), capture.rank);
            }
        }
    }
    return folders.size() == 1 ? read_run_report(folders.front()) : read_job_reports(folders);
}

JobFiles files_of_run(const RunReport& report, int like) {
    JobFiles job{.findings = report.findings, .folder = report.folder};
    if (report.captures.empty()) {
        return job;
    }
    const auto roles = capture_roles(report);
    const auto role =
        like != no_id ? roles.at(like) : std::ranges::max(roles, {}, [&](const auto& candidate) {
            return std::tuple(std::get<RecordingSource>(candidate) == RecordingSource::step,
                              is_programs_calls(std::get<RecordingSource>(candidate)),
                              -std::get<int>(candidate));
        });
    for (std::size_t index = 0; index < roles.size(); ++index) {
        const ReportedCapture& capture = report.captures[index];
        if (roles[index] != role) {
            continue;
        }
        if (std::error_code missing; std::filesystem::exists(capture.file, missing)) {
            job.ranks.push_back({capture.file, FileKind::capture, {Peers::real, capture.rank, 0}});
        } else {
            job.notes.push_back(
                fmt::format("the capture of rank {} is missing: {}", capture.rank, capture.file.string()));
        }
    }
    std::ranges::stable_sort(job.ranks, {}, [](const RankFile& rank) { return rank.membership.rank; });
    return job;
}

JobFiles find_job_files(const Paths& paths, const ImportProgress& progress) {
    JobFiles job;
    int named_by_file = 0;
    if (const Paths folders = run_folders(paths); !folders.empty()) {
        job = files_of_run(read_nodes(folders));
        if (job.ranks.empty()) {
            throw InputError("the run in {} has no capture{}", folders.front().string(),
                             job.notes.empty() ? "" : ": " + job.notes.front());
        }
        return job;
    }
    for (const std::filesystem::path& path : paths) {
        is_folder(path) ? add_folder(path, progress, job, named_by_file)
                        : job.ranks.push_back(identify_rank(path, progress, named_by_file));
    }
    if (named_by_file > 0) {
        job.notes.push_back(
            fmt::format("the rank of {} is taken from the file's name", count_text(named_by_file, "trace")));
    }
    std::ranges::stable_sort(job.ranks, {}, [](const RankFile& rank) { return rank.membership.rank; });
    require_one_job(job.ranks);
    return job;
}

bool are_ranks_of_one_job(const Paths& files, const ImportProgress& progress) {
    std::set<int> ranks;
    std::set<std::pair<FileKind, int>> jobs;
    for (const std::filesystem::path& file : files) {
        const std::optional<RankFile> stated = stated_rank(file, progress);
        if (!stated || !ranks.insert(stated->membership.rank).second) {
            return false;
        }
        jobs.emplace(stated->kind, stated->membership.world_size);
    }
    return jobs.size() == 1;
}

void require_one_job(const std::vector<RankFile>& ranks) {
    const RankFile* previous = nullptr;
    const RankFile* sized = nullptr;
    for (const RankFile& next : ranks) {
        const Membership& own = next.membership;
        if (previous != nullptr && previous->kind != next.kind) {
            throw InputError("a job's ranks are all captures or all traces, but {} is {} and {} is {}",
                             previous->file.string(), name_of(previous->kind), next.file.string(),
                             name_of(next.kind));
        }
        if (previous != nullptr && previous->membership.rank == own.rank) {
            throw InputError(
                "{} and {} are both of rank {}; name one file for each rank, or compare the two "
                "with --against",
                previous->file.string(), next.file.string(), own.rank);
        }
        if (sized != nullptr && own.world_size > 0 && own.world_size != sized->membership.world_size) {
            throw InputError("{} is of a job of {}, but {} of one of {}; compare the two with --against",
                             sized->file.string(), count_text(sized->membership.world_size, "rank"),
                             next.file.string(), own.world_size);
        }
        previous = &next;
        sized = own.world_size > 0 ? &next : sized;
    }
}

std::string resolve_rank(const std::string& name) {
    const auto [folder, wanted] = split_run(name);
    if (!is_folder(folder)) {
        return name;
    }
    if (wanted.empty()) {
        throw InputError("{0} is a folder; name one of its ranks, as in {0}@0", folder);
    }
    const std::optional<std::int64_t> rank =
        parse_integer(wanted.starts_with("rank-") ? wanted.substr(5) : wanted);
    std::vector<int> known;
    for (const RankFile& found : find_job_files({folder}, [](double /*fraction*/) {}).ranks) {
        if (found.membership.rank == rank) {
            return found.file;
        }
        known.push_back(found.membership.rank);
    }
    throw InputError("{} has no rank {}; it has {}", folder, wanted, fmt::join(known, ", "));
}

}  // namespace graphstep
