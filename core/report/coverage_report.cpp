#include "core/report/coverage_report.h"

#include <spdlog/fmt/fmt.h>

#include "core/base/text.h"

namespace graphstep {

std::string share_text(const LaunchCount& count) {
    const double share =
        count.launches > 0 ? static_cast<double>(count.in_graphs) / static_cast<double>(count.launches) : 0;
    return fmt::format("{} of {} ({:.0f}%)", grouped_digits(count.in_graphs),
                       count_text(count.launches, "launch", "launches"),
                       share > 0 && share < 1 ? std::clamp(100 * share, 1.0, 99.0) : 100 * share);
}

std::string coverage_summary(const FunctionCoverage& function) {
    const std::string calls = count_text(function.calls, "call");
    if (function.calls == 0 && function.total.launches == 0) {
        return "It was called only while graphstep checked it, which keeps it out of its CUDA graphs.";
    }
    if (function.total.launches == 0) {
        return fmt::format("In {}, it launched nothing on a GPU.", calls);
    }
    std::string text = fmt::format("In {}, {} ran in CUDA graphs.", calls, share_text(function.total));
    if (!function.wants_graphs && function.total.in_graphs == 0) {
        return text + " It was not compiled for them; mode=\"reduce-overhead\" does that.";
    }
    if (function.warm_up_launches > 0) {
        text += fmt::format(" Warm-ups made {} of the others.", grouped_digits(function.warm_up_launches));
    }
    return function.calls > 1
               ? text + fmt::format(" In the last call, {} did.", share_text(function.last_call))
               : text;
}

std::string reason_title(const CoverageReason& reason) {
    static const std::map<std::string, std::string> titles{{"skip", "Skip"},
                                                           {"partition", "Partition"},
                                                           {"graph-break", "Graph break"},
                                                           {"recompile", "Recompile"},
                                                           {"recompile-limit", "Recompile limit"},
                                                           {"rerecording", "Re-recording"},
                                                           {"new-shape", "New shape"},
                                                           {"pending-backward", "Pending backward pass"},
                                                           {"unlisted-size", "Unlisted size"}};
    return titles.contains(reason.kind) ? titles.at(reason.kind) : reason.kind;
}

std::string coverage_text(std::span<const FunctionCoverage> functions) {
    std::string text = functions.empty() ? "" : "== Coverage of torch.compile\n";
    for (const FunctionCoverage& function : functions) {
        text += fmt::format("{} at {}\n  {}\n", function.name,
                            Frame{function.file, function.line}.short_location(), coverage_summary(function));
        for (const CoverageReason& reason : function.reasons) {
            text +=
                fmt::format("  {}{} at {}: {}\n", reason_title(reason),
                            reason.count > 1 ? fmt::format(" ({} times)", grouped_digits(reason.count)) : "",
                            Frame{reason.file, reason.line}.short_location(), one_line(reason.message));
        }
        text += "\n";
    }
    return printable(text);
}

}  // namespace graphstep
