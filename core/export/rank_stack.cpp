#include "core/export/rank_stack.h"

#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/analysis/capture_timeline.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/log/capture_file.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

using RankRanges = std::vector<std::array<int, 2>>;

/// "rank 3", "ranks 0, 2 to 127"
std::string ranges_text(const RankRanges& ranges) {
    constexpr std::size_t most_listed = 8;
    std::vector<std::string> parts;
    std::int64_t more = 0;
    for (const auto& [first, last] : ranges) {
        if (parts.size() == most_listed) {
            more += last - first + 1;
        } else {
            parts.push_back(first == last
                                ? std::to_string(first)
                                : fmt::format("{}{}{}", first, last - first > 1 ? " to " : ", ", last));
        }
    }
    return fmt::format("rank{} {}{}", ranges.size() == 1 && ranges[0][0] == ranges[0][1] ? "" : "s",
                       fmt::join(parts, ", "), more > 0 ? fmt::format(" and {} more", more) : "");
}

/// Notes `text`, after the ranks of the members for which `applies` holds.
void note_ranks(RankStack& stack, const std::function<bool(int)>& applies, std::string_view text) {
    RankRanges ranges;
    for (int member = 0; member < std::ssize(stack.members); ++member) {
        const int rank = stack.members[member].rank;
        if (!applies(member)) {
            continue;
        }
        if (ranges.empty() || ranges.back()[1] != rank - 1) {
            ranges.push_back({rank, rank});
        }
        ranges.back()[1] = rank;
    }
    if (!ranges.empty()) {
        stack.limits.push_back(fmt::format("{}: {}", ranges_text(ranges), text));
    }
}

void note_limits(RankStack& stack) {
    const std::vector<RankClock>& clocks = stack.alignment.clocks;
    if (const RankRanges absent = stack.absent_ranks(); !absent.empty()) {
        stack.limits.push_back(ranges_text(absent) + ": not open, and may be later than any that is");
    }
    const auto is_imitated = [&](int member) {
        return stack.files[member].membership.peers == Peers::imitated;
    };
    note_ranks(stack, is_imitated,
               "imitated, so the collectives waited for nobody and their values are made up");
    note_ranks(
        stack,
        [&](int member) {
            return clocks.size() > 1 && stack.members[member].calls.empty() && !is_imitated(member);
        },
        stack.files.front().kind == FileKind::trace
            ? "not aligned, for want of NCCL kernels or gloo collectives"
            : "not aligned, for want of a collective that finished");
    note_ranks(
        stack,
        [&](int member) {
            return clocks.size() > 1 && !stack.members[member].calls.empty() &&
                   clocks[member].aligned_with == no_id;
        },
        "not aligned, since no collective could be told to be the same as another rank's; were the same "
        "steps recorded?");
    std::set<int> firsts;
    std::ranges::transform(clocks, std::inserter(firsts, firsts.end()), &RankClock::aligned_with);
    firsts.erase(no_id);
    for (const int first : firsts) {
        note_ranks(
            stack,
            [&](int member) { return first != *firsts.begin() && clocks[member].aligned_with == first; },
            "aligned with each other, but not with the rest");
    }
    note_ranks(
        stack,
        [&](int member) {
            return std::abs(clocks[member].ahead_ns.value_or(0)) > stack.members[member].duration_ns;
        },
        "moved by more than the trace lasts; if the clocks were right, these are other steps that look "
        "alike");
}

/// The op that a rank hung or died in has no length, so its slice would be overlooked.
std::string stop_text(const Capture* capture) {
    if (capture == nullptr || capture->main().ops.empty() || capture->main().ops.back().finished) {
        return {};
    }
    return fmt::format("; stopped in {}", op_name(capture->symbols, capture->main().ops.back()));
}

void load_rank(RankFile& rank, const TraceOptions& options, RankStack& stack, OpenedFile& opened_file,
               Timeline& timeline) {
    const int number = rank.membership.rank;
    if (rank.kind == FileKind::trace) {
        timeline = import_trace(rank.file, {options.progress, options.with_arguments, false});
        stack.members.push_back(calls_in_trace(timeline, number));
    } else {
        Capture capture = CaptureReader(rank.file).read();
        // A retrace runs beside a replay, whose time is left out of its own.
        capture.main_run = capture.captured_run() != no_id ? capture.captured_run() : capture.main_run;
        if (capture.environment.job.peers != Peers::none) {
            rank.membership = capture.environment.job;
            rank.membership.rank = number;
        }
        timeline = recorded_call_timeline(capture);
        stack.members.push_back(calls_in_capture(capture, number));
        opened_file.capture = std::make_shared<const Capture>(std::move(capture));
    }
    timeline.title = fmt::format("rank {}", number);
    stack.world_size = std::max({stack.world_size, rank.membership.world_size, number + 1});
}

}  // namespace

std::array<int, 2> RankStack::most_different_pair() const {
    const int straggler = lateness.straggler;
    if (straggler == no_id) {
        return {0, members.size() > 1 ? 1 : 0};
    }
    int patient = straggler == 0 ? 1 : 0;
    for (int member = 0; member < std::ssize(members); ++member) {
        if (member != straggler && lateness.by_rank[member].waited_ns > lateness.by_rank[patient].waited_ns) {
            patient = member;
        }
    }
    return {patient, straggler};
}

std::vector<std::array<int, 2>> RankStack::absent_ranks() const {
    RankRanges absent;
    int next = 0;
    for (const RankCalls& member : members) {
        if (member.rank > next) {
            absent.push_back({next, member.rank - 1});
        }
        next = member.rank + 1;
    }
    if (next < world_size) {
        absent.push_back({next, world_size - 1});
    }
    return absent;
}

std::vector<std::string> RankStack::notes(bool with_files) const {
    std::vector<std::string> all = with_files ? file_notes : std::vector<std::string>();
    all.insert(all.end(), limits.begin(), limits.end());
    return all;
}

std::vector<OpenedFile> stack_ranks(JobFiles files, const TraceOptions& options) {
    if (files.ranks.empty()) {
        throw InputError("there is no rank to show{}", files.notes.empty() ? "" : ": " + files.notes.front());
    }
    const auto stack = std::make_shared<RankStack>();
    stack->files = std::move(files.ranks);
    stack->file_notes = std::move(files.notes);
    stack->folder = std::move(files.folder);
    stack->findings = std::move(files.findings);
    const auto count = static_cast<int>(stack->files.size());
    std::vector<OpenedFile> opened_files(count);
    std::vector<std::shared_ptr<Timeline>> timelines;
    for (int member = 0; member < count; ++member) {
        const ImportProgress progress = [&](double fraction) {
            options.progress((member + fraction) / count);
        };
        progress(0);
        load_rank(stack->files[member], {progress, options.with_arguments}, *stack, opened_files[member],
                  *timelines.emplace_back(std::make_shared<Timeline>()));
    }
    require_one_job(stack->files);
    stack->alignment = align_ranks(stack->members);
    stack->lateness = find_straggler(stack->members, stack->alignment);
    note_limits(*stack);
    for (int member = 0; member < count; ++member) {
        add_lateness(*timelines[member], stack->members, stack->alignment, stack->lateness, member);
        timelines[member]->stacked->rank_lateness += stop_text(opened_files[member].capture.get());
        opened_files[member].file = stack->files[member].file;
        opened_files[member].timeline = timelines[member];
        opened_files[member].stack = stack;
    }
    return opened_files;
}

}  // namespace graphstep
