#include "core/analysis/rules/gaps.h"

#include <spdlog/fmt/fmt.h>

#include "core/gpu/virtual_limits.h"

namespace graphstep {

namespace {

struct GapWording {
    std::string message;
    std::string fix;
};

/// Nothing if the event leaves no gap.
std::optional<GapWording> word_gap(const HostEvent& event, Maker maker) {
    if (event.kind == HostEventKind::virtual_gpu_limit) {
        return GapWording{event.detail, std::string(limit_fix)};
    }
    if (event.kind == HostEventKind::unrecorded_ops) {
        return GapWording{fmt::format("Ops {} were not recorded, so they were not judged.", event.detail),
                          "Run these ops on plain tensors and on the calling thread, or keep them out of the "
                          "captured code."};
    }
    if (event.kind == HostEventKind::untraced_python) {
        return GapWording{fmt::format("Which Python values the call reads is not known, since {}. A counter "
                                      "among them could steer it.",
                                      event.detail),
                          "Check again without that, or check a smaller part of the model."};
    }
    // prepare() launches the recorded ops itself, whichever thread ran them.
    if (event.kind == HostEventKind::other_thread && maker != Maker::prepare) {
        return GapWording{
            "This runs on another thread, which has a current stream of its own. A graph leaves its ops out "
            "unless that stream is capturing, which was not checked.",
            "Run it on the calling thread, or under torch.cuda.stream() with the caller's stream. "
            "graphstep.prepare() needs neither."};
    }
    return std::nullopt;
}

}  // namespace

bool report_gaps(Inquiry& inquiry) {
    const Maker maker = inquiry.capture.options.maker;
    std::set<std::string> reported;
    bool lacks_ops = false;
    for (int run = 0; run < std::ssize(inquiry.capture.runs); ++run) {
        for (const HostEvent& event : inquiry.run(run).events) {
            if (event.kind == HostEventKind::kept_inputs && reported.insert(event.detail).second) {
                inquiry.report(
                    {}, "not-checked", Severity::note, Evidence::observed,
                    fmt::format("The model raised on inputs that graphstep had made up, so {}. What "
                                "it does with other values there was not tested.",
                                event.detail),
                    maker == Maker::check ? "Give --inputs, with values that the model accepts."
                                          : "Give inputs=, with values that the model accepts.");
            }
            std::optional<GapWording> gap = word_gap(event, maker);
            if (gap && run >= inquiry.captured && reported.insert(event.detail).second) {
                lacks_ops |= event.kind == HostEventKind::unrecorded_ops;
                const Spot spot = inquiry.spot(run, event);
                inquiry.blame_modules(spot);
                inquiry.report(spot, "not-checked", Severity::warning, Evidence::observed,
                               std::move(gap->message), std::move(gap->fix));
            }
        }
    }
    return lacks_ops;
}

}  // namespace graphstep
