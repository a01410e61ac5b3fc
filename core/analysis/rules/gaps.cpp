#include "core/analysis/rules/gaps.h"

#include <spdlog/fmt/fmt.h>

namespace graphstep {

bool report_gaps(Inquiry& inquiry) {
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
                    inquiry.capture.options.maker == Maker::check
                        ? "Give --inputs, with values that the model accepts."
                        : "Give inputs=, with values that the model accepts.");
            }
            // prepare() launches the recorded ops itself, whichever thread ran them.
            if (event.kind == HostEventKind::other_thread && run == inquiry.captured &&
                inquiry.capture.options.maker != Maker::prepare && reported.insert("other thread").second) {
                inquiry.report(inquiry.spot(run, event), "not-checked", Severity::warning, Evidence::observed,
                               "This runs on another thread, which has a current stream of its own. A graph "
                               "leaves its ops out unless that stream is capturing, which was not checked.",
                               "Run it on the calling thread, or under torch.cuda.stream() with the caller's "
                               "stream. graphstep.prepare() needs neither.");
            }
            const bool is_of_ops = event.kind == HostEventKind::unrecorded_ops;
            if ((is_of_ops || event.kind == HostEventKind::untraced_python) && run >= inquiry.captured &&
                reported.insert(event.detail).second) {
                lacks_ops |= is_of_ops;
                const Spot spot = inquiry.spot(run, event);
                inquiry.blame_modules(spot);
                inquiry.report(
                    spot, "not-checked", Severity::warning, Evidence::observed,
                    is_of_ops
                        ? fmt::format("Ops {} were not recorded, so they were not judged.", event.detail)
                        : fmt::format("Which Python values the call reads is not known, since "
                                      "{}. A counter among them could steer it.",
                                      event.detail),
                    is_of_ops ? "Run these ops on plain tensors and on the calling thread, or keep "
                                "them out of the captured code."
                              : "Check again without that, or check a smaller part of the model.");
            }
        }
    }
    return lacks_ops;
}

}  // namespace graphstep
