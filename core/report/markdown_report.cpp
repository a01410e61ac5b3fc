#include "core/report/markdown_report.h"

#include <spdlog/fmt/fmt.h>

#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

std::string escaped(std::string_view text) {
    std::string result;
    for (const char character : printable(text)) {
        if (std::string_view("\\`*_[]<>#|~&$@!").find(character) != std::string_view::npos) {
            result += '\\';
        }
        result += character == '\n' ? ' ' : character;
    }
    return result;
}

/// The fence is longer than any run of backticks inside.
std::string fenced(const std::string& text, std::string_view language) {
    std::string fence = "```";
    while (text.find(fence) != std::string::npos) {
        fence += '`';
    }
    return fmt::format("{0}{1}\n{2}{0}\n\n", fence, language, printable(text));
}

}  // namespace

std::string finding_markdown(const Capture& capture, const Finding& finding) {
    const Frame* place = user_frame(finding.stack);
    std::string text = fmt::format("### {}: {} ({}){}\n\n", name_of(finding.severity), escaped(finding.rule),
                                   name_of(finding.evidence),
                                   place != nullptr ? " at " + escaped(place->short_location()) : "");
    if (const std::string code = place != nullptr ? source_line(capture, place->file, place->line) : "";
        !code.empty()) {
        text += fenced(std::string(trimmed(code)) + "\n", "python");
    }
    text += escaped(finding.message) + "\n\n";
    for (const Consequence& consequence : finding.consequences) {
        text += fmt::format("- {}\n", escaped(consequence_text(consequence)));
    }
    text += fmt::format("{}**Fix:** {}\n\n", finding.consequences.empty() ? "" : "\n", escaped(finding.fix));
    std::string stack;
    for (const Frame& frame : finding.stack) {
        if (!frame.library) {
            stack += fmt::format("{} in {}\n", frame.short_location(), frame.function);
        }
    }
    return stack.empty() ? text : text + fenced(stack, "text");
}

std::string check_markdown(const Capture& capture) {
    const Environment& environment = capture.environment;
    std::string text = fmt::format(
        "## {}: {}\n\n{}\n\n{}\n\n", verdict_title(capture.verdict), escaped(capture.options.target),
        escaped(verdict_reason(capture)),
        escaped(fmt::format("graphstep {}, PyTorch {}, Python {}, device {}", environment.graphstep,
                            environment.torch, environment.python, capture.options.device)));
    for (const Finding& finding : capture.findings) {
        text += finding_markdown(capture, finding);
    }
    text += capture.replayable_parts.empty() ? "" : "### Replayable submodules\n\n";
    for (const ReplayablePart& part : capture.replayable_parts) {
        text += fmt::format("- {}\n", escaped(part_text(part)));
    }
    return text;
}

}  // namespace graphstep
