#include "core/rules/library_causes.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/trace/describe.h"
#include "core/trace/json.h"

namespace graphstep {
namespace {

constexpr const char* library_fixes_text =
#include "library_fixes.inc"
    ;

/// An entry of library_fixes.json. Of each list that is not empty, one item must fit.
struct LibraryFix {
    std::vector<std::string> rules;
    /// These three describe one frame of the finding's stack: a part of its file's path, its function, and a
    /// part of its line.
    std::vector<std::string> files;
    std::vector<std::string> functions;
    std::vector<std::string> code;
    /// A part of the finding's message.
    std::vector<std::string> messages;
    /// These two describe any one line that the capture ran.
    std::vector<std::string> with_files;
    std::vector<std::string> with_code;
    std::string fix;
};

const std::vector<LibraryFix>& library_fixes() {
    static const std::vector<LibraryFix> fixes = [] {
        std::vector<LibraryFix> all;
        for (const Json& entry : parse_json(library_fixes_text)) {
            const auto list = [&](const char* key) { return entry.value(key, std::vector<std::string>()); };
            all.push_back({list("rules"), list("files"), list("functions"), list("code"), list("messages"),
                           list("with_files"), list("with_code"), entry.at("fix")});
        }
        return all;
    }();
    return fixes;
}

bool is_among(const std::string& text, const std::vector<std::string>& wanted) {
    return wanted.empty() || std::ranges::count(wanted, text) > 0;
}

bool holds_any(const std::string& text, const std::vector<std::string>& parts) {
    return parts.empty() || std::ranges::any_of(parts, [&](const std::string& part) {
               return text.find(part) != std::string::npos;
           });
}

bool fits(const LibraryFix& entry, const Capture& capture, const Finding& finding) {
    const auto is_described = [&](const Frame& frame) {
        return holds_any(frame.file, entry.files) && is_among(frame.function, entry.functions) &&
               holds_any(source_line(capture, frame.file, frame.line), entry.code);
    };
    const auto has_run = [&](const Frame& frame) {
        return holds_any(frame.file, entry.with_files) &&
               holds_any(source_line(capture, frame.file, frame.line), entry.with_code);
    };
    return is_among(finding.rule, entry.rules) && holds_any(finding.message, entry.messages) &&
           (entry.files.empty() || std::ranges::any_of(finding.stack, is_described)) &&
           (entry.with_files.empty() || std::ranges::any_of(capture.symbols.frames, has_run));
}

void lead_with_own_call(Finding& finding, const Frame& called_at) {
    if (!finding.stack.empty() && !called_at.file.empty() &&
        std::ranges::none_of(finding.stack, is_own_code)) {
        finding.stack.insert(finding.stack.begin(), called_at);
    }
    const Frame* const place = user_frame(finding.stack);
    const auto own = std::ranges::find_if(finding.stack.rbegin(), finding.stack.rend(), is_own_code);
    if (own == finding.stack.rend() || place == &*own) {
        return;
    }
    const std::string package = package_of(*place);
    finding.consequences.insert(
        finding.consequences.begin(),
        {fmt::format("the cause is here, in {}{}", place->function, package.empty() ? "" : " of " + package),
         place->file, place->line});
    std::ranges::for_each(own.base(), finding.stack.end(), [](Frame& frame) { frame.library = true; });
}

}  // namespace

void explain_library_causes(Capture& capture) {
    for (Finding& finding : capture.findings) {
        const auto entry = std::ranges::find_if(
            library_fixes(), [&](const LibraryFix& candidate) { return fits(candidate, capture, finding); });
        if (entry != library_fixes().end() && finding.severity != Severity::note) {
            finding.fix = entry->fix;
        }
        lead_with_own_call(finding, capture.options.called_at);
    }
}

}  // namespace graphstep
