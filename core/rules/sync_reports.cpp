// The words of the findings that come from hazard sites, and their grouping.

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "core/base/text.h"
#include "core/rules/sync_sites.h"
#include "core/rules/trip_counts.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

using SiteKind = SyncSite::Kind;

OpId last_writer(const Run& run, TensorId tensor, OpId before) {
    for (OpId op = before - 1; op >= 0 && tensor != no_id; --op) {
        if (std::ranges::binary_search(run.ops[op].writes, run.tensors[tensor].storage)) {
            return op;
        }
    }
    return no_id;
}

class SyncReporter {
public:
    explicit SyncReporter(RuleContext& context) : context_(context) {}

    void report(std::vector<SyncSite>& sites) {
        // A group is named after its first site, which should be one that was seen to matter.
        std::ranges::stable_partition(sites, &SyncSite::shapes_differed);
        for (SyncSite& site : sites) {
            // A read on a line that also has a dynamic shape is how that shape reaches Python.
            const bool shadowed =
                site.kind == SiteKind::read && !site.decides &&
                std::ranges::any_of(sites, [&](const SyncSite& other) {
                    return other.kind == SiteKind::dynamic_shape &&
                           context_.place(other.first.location) == context_.place(site.first.location);
                });
            if (!shadowed) {
                add(site);
            }
        }
    }

private:
    struct Wording {
        std::string rule;
        Evidence evidence;
        std::string message;
        std::string fix;
    };

    /// A program's own calls are not told that a capture is under way, so code that asks may take a path that
    /// a capture would not.
    bool follows_capture_query(const SyncSite& site) const {
        const Frame place = context_.place(site.first.location);
        const auto asked_here = [&](const HostEvent& event) {
            if (event.kind != HostEventKind::capture_query || event.call != site.first.location.call ||
                event.position > site.first.position) {
                return false;
            }
            const std::vector<Frame> stack = context_.symbols.frames_of(event.stack);
            // A library asks through helpers of its own.
            return std::ranges::any_of(stack, [&](const Frame& frame) {
                return frame.file == place.file && frame.function == place.function &&
                       (is_installed(place) || &frame == user_frame(stack));
            });
        };
        return is_programs_calls(context_.capture.options.made_by) &&
               std::ranges::any_of(run_of(site).events, asked_here);
    }

    void add(SyncSite& site) {
        if (follows_capture_query(site)) {
            context_.report(
                site.first.location, "not-checked", Severity::note, Evidence::observed,
                "This line needs the host, but its function has asked whether a capture is under way, "
                "and may skip the line in a real one.",
                "Use graphstep check, which answers that a capture is under way.");
            return;
        }
        if (site.overruled && !site.shapes_differed) {
            context_.report(
                site.first.location,
                site.kind == SiteKind::upload ? "host-tensor"
                : site.kind == SiteKind::read ? "host-sync"
                                              : "dynamic-shape",
                Severity::note, Evidence::predicted,
                fmt::format("graphstep's op table says that {} breaks a capture, but on this GPU a real "
                            "capture got past it.",
                            site.call),
                "Nothing, unless the model is to run on other GPUs or releases of PyTorch.");
            return;
        }
        Wording wording = site.decides                           ? word_control(site)
                          : site.is_pinned_copy                  ? word_pinned_copy(site)
                          : site.kind == SiteKind::read          ? word_read(site)
                          : site.kind == SiteKind::dynamic_shape ? word_shape(site)
                                                                 : word_upload(site);
        Finding*& group = group_for(site, wording.rule);
        if (group != nullptr) {
            context_.fold(*group, site.first.location, fmt::format("also here ({})", call_name(site)));
        } else {
            group = &context_.report(site.first.location, wording.rule, Severity::error, wording.evidence,
                                     std::move(wording.message), std::move(wording.fix));
            point_at_control(site, *group);
            mention_origin(site, *group);
        }
        for (const auto& [location, effect] : site.effects) {
            context_.fold(*group, location, effect);
        }
        note_untaken_branch(site);
    }

    /// One finding covers a control statement, the uses of one mask, or one function of an installed library.
    Finding*& group_for(const SyncSite& site, const std::string& rule) {
        const Frame place = context_.place(site.first.location);
        std::string key = fmt::format("line {} {}", place.file, place.line);
        if (site.decides) {
            key = fmt::format("line {} {}", site.decides->governs.file, site.decides->line);
        } else if (is_installed(place)) {
            key = fmt::format("function {} {}", place.file, place.function);
        } else if (site.kind == SiteKind::dynamic_shape && site.first.tensor != no_id) {
            key = fmt::format("memory {}", run_of(site).storage_of(site.first.tensor).identity);
        }
        return groups_[rule + " " + key];
    }

    const Run& run_of(const SyncSite& site) const { return context_.run(site.first.location.run); }

    static std::string call_name(const SyncSite& site) {
        return site.call == "_local_scalar_dense" ? "a tensor read as a number" : site.call;
    }

    /// "bool[], the result of gt" or "lengths (int64[2])"
    std::string tensor_phrase(const SyncSite& site) const {
        const Run& run = run_of(site);
        if (site.first.tensor == no_id) {
            return "a tensor";
        }
        const std::string shape = tensor_text(run.tensors[site.first.tensor]);
        if (const std::string& name = run.storage_of(site.first.tensor).name; !name.empty()) {
            return fmt::format("{} ({})", name, shape);
        }
        const OpId writer = last_writer(run, site.first.tensor, site.first.position);
        return writer == no_id
                   ? "a tensor (" + shape + ")"
                   : fmt::format("the result of {} ({})", op_name(context_.symbols, run.ops[writer]), shape);
    }

    /// The runs that the site was compared in, in order. Warm-ups count if they reached it.
    std::set<int> runs_of(const SyncSite& site) const {
        std::set<int> runs(context_.compared_runs.begin(), context_.compared_runs.end());
        for (const SyncSite::Occurrence& occurrence : site.occurrences) {
            runs.insert(occurrence.location.run);
        }
        return runs;
    }

    std::string by_run(const SyncSite& site, const std::function<std::string(int run)>& describe) const {
        std::vector<std::string> texts;
        for (const int run : runs_of(site)) {
            texts.push_back(fmt::format("{} in {}", describe(run), run_name(context_.capture, run)));
        }
        return series_text(texts);
    }

    /// A line may run hundreds of times in a call. This shows the first time at which the runs disagree.
    std::string results_by_run(const SyncSite& site) const {
        std::map<int, std::vector<OpId>> ops;
        for (const SyncSite::Occurrence& occurrence : site.occurrences) {
            ops[occurrence.location.run].push_back(occurrence.location.op);
        }
        const auto result_at = [&](std::size_t time, int index) -> std::string {
            if (time >= ops[index].size()) {
                return "not reached";
            }
            const Op& op = context_.run(index).ops[ops[index][time]];
            return op.results.empty() ? "nothing" : argument_text(context_.run(index), op.results.front());
        };
        const std::set<int> runs = runs_of(site);
        for (std::size_t time = 0; time < site.occurrences.size(); ++time) {
            const std::string captured = result_at(time, context_.captured);
            if (std::ranges::any_of(runs, [&](int run) { return result_at(time, run) != captured; })) {
                return by_run(site, std::bind_front(result_at, time)) +
                       (time == 0 ? ""
                                  : fmt::format(", after {} that agreed",
                                                count_text(static_cast<std::int64_t>(time), "call")));
            }
        }
        return by_run(site, std::bind_front(result_at, 0));
    }

    Wording word_control(const SyncSite& site) const {
        if (!site.decides->is_loop) {
            return {"data-dependent-branch", Evidence::observed,
                    fmt::format("This branch is decided by {}, which is on the device{}. A replay always "
                                "goes the way that the capture went.",
                                tensor_phrase(site),
                                site.first.is_op ? "; it was " + results_by_run(site)
                                                 : ", and the runs went different ways"),
                    "Compute both sides and choose with torch.where, or capture each side as a graph of its "
                    "own."};
        }
        const std::map<int, int> counts = trip_counts(context_.capture, *site.decides);
        const std::string trips = by_run(site, [&](int run) { return std::to_string(counts.at(run)); });
        return {"data-dependent-loop", Evidence::observed,
                fmt::format("How often this loop runs is decided by {}, which is on the device. Its trip "
                            "count was {}. A replay always runs it as often as the capture did.",
                            tensor_phrase(site), trips),
                "Run a fixed number of steps and freeze finished elements with torch.where, or capture the "
                "loop's body alone and replay it from Python."};
    }

    Wording word_read(const SyncSite& site) const {
        constexpr std::string_view why =
            "The host has to wait for the device, which a capture does not allow.";
        if (site.call.ends_with("synchronize()")) {
            return {"host-sync", Evidence::predicted, fmt::format("{} is called. {}", site.call, why),
                    "Wait after the replay, outside the captured code."};
        }
        if (site.call.ends_with(".query()")) {
            return {"host-sync", Evidence::predicted,
                    fmt::format(
                        "{} asks whether work is done, which a capture does not allow, since it runs none.",
                        site.call),
                    "Order streams with wait_event or wait_stream, and ask after the replay."};
        }
        if (site.call == "a barrier") {
            return {"host-sync", Evidence::predicted, fmt::format("The ranks meet at a barrier. {}", why),
                    "Move it outside the captured code; a collective needs none."};
        }
        if (site.sync_cause == nullptr) {
            const bool looking = site.call == "printing" || site.call == "the debugger";
            return {"host-sync", Evidence::predicted,
                    fmt::format("{} is brought to the host by {}. {}", capitalised(tensor_phrase(site)),
                                site.call, why),
                    looking ? "Remove this, or look at the tensor after the replay. graphstep's window shows "
                              "any tensor inside a replay."
                            : "Keep the values in a tensor, and bring it to the host after the replay."};
        }
        if (site.call == "_local_scalar_dense") {
            return {
                "host-sync", Evidence::predicted,
                fmt::format("{} is turned into a Python number. {}", capitalised(tensor_phrase(site)), why),
                site.sync_cause->fix};
        }
        return {"host-sync", Evidence::predicted,
                fmt::format("{} {}. {}", site.call, site.sync_cause->reason, why), site.sync_cause->fix};
    }

    Wording word_pinned_copy(const SyncSite& site) const {
        if (site.kind == SiteKind::read) {
            return {"host-sync", Evidence::predicted,
                    fmt::format(
                        "{} is copied to pinned memory, which the host reads before the call ends. A capture "
                        "runs no copy, and a replay does not repeat the read.",
                        capitalised(tensor_phrase(site))),
                    "Read it after the replay, once the stream has been synchronized."};
        }
        return {
            "host-tensor", Evidence::predicted,
            fmt::format(
                "{} is computed on the host and copied from pinned memory. A replay repeats the copy, but "
                "not the host's work.",
                capitalised(tensor_phrase(site))),
            "Fill the pinned tensor before each replay, outside the captured code."};
    }

    Wording word_shape(const SyncSite& site) const {
        return {"dynamic-shape", site.shapes_differed ? Evidence::observed : Evidence::predicted,
                fmt::format("{} {}, so the host has to read device values to size the result{}", site.call,
                            site.sync_cause->reason,
                            site.shapes_differed ? ". It was " + results_by_run(site) + "."
                                                 : ", even though it came out the same in these runs."),
                site.sync_cause->fix};
    }

    Wording word_upload(const SyncSite& site) const {
        const Run& run = run_of(site);
        const std::string what = site.first.tensor == no_id
                                     ? "A tensor"
                                     : "A tensor (" + tensor_text(run.tensors[site.first.tensor]) + ")";
        const bool is_number = site.first.is_op && run.tensors[site.first.tensor].sizes.empty() &&
                               run.storage_of(site.first.tensor).origin == StorageOrigin::constant;
        if (site.call == "where" && site.first.is_op && run.tensors[site.first.tensor].sizes.empty()) {
            return {"host-tensor", Evidence::predicted,
                    "where copies even a 0-dim host tensor to the device, which a capture does not allow.",
                    "Pass the Python number itself, or a tensor that is already on the device."};
        }
        if (is_number) {
            return {"host-tensor", Evidence::predicted,
                    fmt::format("The Python number given to {} is wrapped in a host tensor and copied to the "
                                "device, which a capture does not allow.",
                                site.call),
                    "Use index_fill_, fill_ or masked_fill_, which take the number as it is, or assign a "
                    "tensor that is already on the device."};
        }
        return {"host-tensor", Evidence::predicted,
                fmt::format("{} is made on the host and {} {}. A capture does not allow the copy, and a "
                            "replay would not redo the host's work.",
                            what, site.first.is_op ? "used with device tensors by" : "sent to the device by",
                            site.call),
                "Make it once outside the captured code, as a buffer, or compute it on the device with a "
                "factory given device=x.device."};
    }

    static std::string capitalised(std::string text) {
        if (text.starts_with("the ") || text.starts_with("a ")) {
            text.front() = static_cast<char>(std::toupper(text.front()));
        }
        return text;
    }

    /// The finding is placed at the `if` or the loop, which may be below the read or in a caller.
    void point_at_control(const SyncSite& site, Finding& finding) const {
        if (!site.decides) {
            return;
        }
        const ControlStatement& control = *site.decides;
        const auto holder =
            std::ranges::find_if(finding.stack.rbegin(), finding.stack.rend(), [&](const Frame& frame) {
                return frame.file == control.governs.file && frame.function == control.function;
            });
        if (holder != finding.stack.rend() &&
            (holder->line != control.line || &*holder != user_frame(finding.stack))) {
            holder->line = control.line;
            finding.stack.erase(holder.base(), finding.stack.end());
            context_.fold(finding, site.first.location, "the value is read here");
        }
    }

    void mention_origin(const SyncSite& site, Finding& finding) const {
        if (site.kind == SiteKind::upload && site.first.tensor != no_id) {
            const Storage& storage = run_of(site).storage_of(site.first.tensor);
            if (storage.origin != StorageOrigin::state && storage.origin != StorageOrigin::input &&
                storage.first_op != no_id) {
                context_.fold(finding, context_.location(site.first.location.run, storage.first_op),
                              "the host tensor is made here");
            }
        }
    }

    void note_untaken_branch(SyncSite& site) {
        const Frame place = context_.place(site.first.location);
        if (site.kind != SiteKind::read || site.decides || is_installed(place) ||
            site.influence(context_).controls.empty()) {
            return;
        }
        const ControlStatement& control = site.influence(context_).controls.front();
        context_.report(site.first.location, "not-checked", Severity::note, Evidence::observed,
                        fmt::format("The {} on line {} depends on a device value but went the same way in "
                                    "every run, so its other paths were not checked.",
                                    control.is_loop ? "loop" : "branch", control.line),
                        fmt::format("Give {} that take the other path.",
                                    inputs_option(context_.capture.options.made_by)));
    }

    RuleContext& context_;
    std::map<std::string, Finding*> groups_;
};

}  // namespace

void report_sync_sites(RuleContext& context, std::vector<SyncSite>& sites) {
    SyncReporter(context).report(sites);
}

}  // namespace graphstep
