#include "core/rules/gaps.h"

#include <spdlog/fmt/fmt.h>

#include "core/gpu/virtual_limits.h"
#include "core/rules/failures.h"

namespace graphstep {

namespace {

struct GapWording {
    std::string message;
    std::string fix;
};

/// Nothing if the event leaves no gap.
std::optional<GapWording> word_gap(const HostEvent& event, RecordingSource made_by) {
    if (event.kind == HostEventKind::virtual_gpu_limit) {
        return GapWording{event.detail, std::string(limit_fix)};
    }
    if (event.kind == HostEventKind::unseen_launch) {
        return GapWording{event.detail, "This is a limit of graphstep, and no fault of the program."};
    }
    if (event.kind == HostEventKind::unrecorded_ops) {
        return GapWording{fmt::format("Ops {} were not recorded, so they were not checked.", event.detail),
                          "Run these ops on plain tensors and on the calling thread, or keep them out of the "
                          "captured code."};
    }
    if (event.kind == HostEventKind::untraced_python) {
        return GapWording{fmt::format("Which Python values the call reads is not known, since {}. A counter "
                                      "among them could steer it.",
                                      event.detail),
                          "Remove that cause and check again, or check a smaller part of the model."};
    }
    // prepare() launches the recorded ops itself, whichever thread ran them.
    if (event.kind == HostEventKind::other_thread && made_by != RecordingSource::prepare) {
        return GapWording{
            "This runs on another thread, which has a current stream of its own. A graph leaves its ops out "
            "unless that stream is capturing, which was not checked.",
            "Run it on the calling thread, or under torch.cuda.stream() with the caller's stream. "
            "graphstep.prepare() needs neither."};
    }
    return std::nullopt;
}

}  // namespace

EventGroups report_gaps(RuleContext& context) {
    const RecordingSource made_by = context.capture.options.made_by;
    std::set<std::string> reported;
    // A limit that has ended a call or a capture is reported with that failure, which has its line.
    const Capture& capture = context.capture;
    const GraphTrial* own = capture.gpu.trial(Execution::model_graph);
    for (const std::string& error :
         {capture.failure ? capture.failure->message : "", own != nullptr ? own->error : ""}) {
        if (const std::optional<std::string> limit = virtual_gpu_limit(capture, error)) {
            reported.insert(*limit);
        }
    }
    EventGroups missing = 0;
    for (int run = 0; run < std::ssize(context.capture.runs); ++run) {
        for (const HostEvent& event : context.run(run).events) {
            if (event.kind == HostEventKind::kept_inputs && reported.insert(event.detail).second) {
                context.report(
                    {}, "not-checked", Severity::note, Evidence::observed,
                    fmt::format("The model raised on inputs that graphstep had made up, so {}. What "
                                "it does with other values there was not tested.",
                                event.detail),
                    fmt::format("Give {}, with values that the model accepts.", inputs_option(made_by)));
            }
            std::optional<GapWording> gap = word_gap(event, made_by);
            if (gap && run >= context.captured && reported.insert(event.detail).second) {
                missing |=
                    event.kind == HostEventKind::unrecorded_ops || event.kind == HostEventKind::unseen_launch
                        ? event_group::ops
                        : 0;
                const EventLocation location = context.location(run, event);
                context.blame_modules(location);
                context.report(location, "not-checked", Severity::warning, Evidence::observed,
                               std::move(gap->message), std::move(gap->fix));
            }
        }
    }
    return missing;
}

}  // namespace graphstep
