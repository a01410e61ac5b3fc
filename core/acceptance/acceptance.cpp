#include "core/acceptance/acceptance.h"

#include <algorithm>
#include <ranges>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/rules/evaluate.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> text_on_disk(const fs::path& file) {
    try {
        return read_file(file);
    } catch (const InputError&) {
        return std::nullopt;
    }
}

std::string excerpt_text(const Capture& capture, const std::string& file) {
    constexpr int most_lines = 1'000'000;
    std::string text;
    if (const auto excerpt = capture.sources.find(file); excerpt != capture.sources.end()) {
        for (int last = 1; const auto& [line, code] : excerpt->second) {
            text.append(std::clamp(line - std::exchange(last, line), 0, most_lines), '\n').append(code);
        }
    }
    return text;
}

/// The same on every machine. A host's working folder stands for this machine's.
std::string portable_path(const Capture& capture, const Frame& frame, const fs::path& baseline_folder) {
    if (is_installed(frame)) {
        const std::size_t packages = frame.file.rfind("-packages/");
        return packages == std::string::npos ? fs::path(frame.file).filename().string()
                                             : frame.file.substr(frame.file.find('/', packages) + 1);
    }
    const fs::path file = capture.options.remote.host.empty()
                              ? fs::path(frame.file)
                              : fs::path(frame.file).lexically_proximate(capture.options.folder);
    return fs::weakly_canonical(fs::absolute(file)).lexically_proximate(baseline_folder);
}

std::string library_function(const Finding& finding) {
    const Frame* const place = user_frame(finding.stack);
    for (const Frame& frame : finding.stack | std::views::reverse) {
        if (&frame == place) {
            break;
        }
        // PyTorch's own functions are renamed too often.
        if (const std::string package = package_of(frame); !package.empty() && package != "torch") {
            return package + " " + frame.function;
        }
    }
    return {};
}

}  // namespace

Acceptance::Acceptance(AcceptanceOptions options, std::string found_by)
    : options_(std::move(options)), found_by_(std::move(found_by)) {
    std::ranges::for_each(options_.ignored_rules, require_rule);
    if (options_.baseline.empty()) {
        if (options_.updates_baseline) {
            throw InputError("--update-baseline needs --baseline FILE");
        }
        return;
    }
    baseline_folder_ = fs::weakly_canonical(fs::absolute(options_.baseline).parent_path());
    if (std::error_code missing; fs::exists(options_.baseline, missing)) {
        baseline_ = read_baseline(options_.baseline);
    } else if (!options_.updates_baseline) {
        throw InputError("the baseline {} does not exist; make it with --update-baseline", options_.baseline);
    }
    if (options_.updates_baseline) {
        const StagedFile can_be_written(options_.baseline);
    }
}

void Acceptance::add_source(const std::string& file, std::string_view text) {
    sources_.insert_or_assign(file, PythonSource(text));
}

const PythonSource& Acceptance::source_of(const Capture& capture, const std::string& file) {
    if (!capture.options.remote.host.empty()) {
        add_source(file, excerpt_text(capture, file));
    } else if (!sources_.contains(file)) {
        add_source(file, text_on_disk(file).value_or(excerpt_text(capture, file)));
    }
    return sources_.at(file);
}

bool Acceptance::has_comment(const Capture& capture, const Finding& finding) {
    bool has_one = false;
    for (const Frame& frame : finding.stack) {
        if (frame.library) {
            continue;
        }
        for (const IgnoreComment& comment : source_of(capture, frame.file).comments) {
            if (frame.line >= comment.first_line && frame.line <= comment.last_line &&
                std::ranges::count(comment.rules, finding.rule) > 0) {
                used_comments_.emplace(frame.file, comment.line, finding.rule);
                has_one = true;
            }
        }
    }
    return has_one;
}

bool Acceptance::is_in_baseline(const Capture& capture, const Finding& finding) {
    if (options_.baseline.empty() || finding.severity == Severity::note) {
        return false;
    }
    BaselineKey key{.rule = finding.rule, .inside = library_function(finding)};
    const Frame* const place = user_frame(finding.stack);
    if (place != nullptr) {
        key.file = portable_path(capture, *place, baseline_folder_);
        key.function = place->function;
        key.code = source_of(capture, place->file).code_at(place->line);
    }
    const auto entry = baseline_.find(key);
    if (entry == baseline_.end() && !options_.updates_baseline) {
        return false;
    }
    std::set<int>& lines = matched_[key];
    const int line = place != nullptr ? place->line : 0;
    if (options_.updates_baseline ||
        std::ssize(lines) < std::ranges::max(entry->second | std::views::values)) {
        lines.insert(line);
    }
    return lines.contains(line);
}

void Acceptance::apply(Capture& capture) {
    for (const Frame& frame : capture.symbols.frames) {
        if (!is_installed(frame) && !sources_.contains(frame.file)) {
            source_of(capture, frame.file);
        }
    }
    for (Finding& finding : capture.findings) {
        const bool by_comment = has_comment(capture, finding);
        if (finding.accepted.empty()) {
            finding.accepted = by_comment                                                     ? "comment"
                               : std::ranges::count(options_.ignored_rules, finding.rule) > 0 ? "rule"
                               : is_in_baseline(capture, finding)                             ? "baseline"
                                                                                              : "";
        }
    }
}

bool Acceptance::is_code_gone(const BaselineKey& key) const {
    const std::optional<std::string> text = text_on_disk(baseline_folder_ / key.file);
    return text && std::ranges::count(PythonSource(*text).code, key.code) == 0;
}

std::vector<std::string> Acceptance::stale() const {
    std::vector<std::string> sentences;
    for (const auto& [file, source] : sources_) {
        for (const IgnoreComment& comment : source.comments) {
            const std::string place = fmt::format("{}:{}", fs::proximate(file).string(), comment.line);
            if (comment.rules.empty()) {
                sentences.push_back(place + ": the comment names no rule; write # graphstep: ignore[RULE]");
            }
            for (const std::string& rule : comment.rules) {
                if (!used_comments_.contains({file, comment.line, rule})) {
                    sentences.push_back(fmt::format(
                        "{}: ignore[{}] is stale: {}", place, rule,
                        is_rule(rule) ? "nothing of that rule was found there" : "there is no such rule"));
                }
            }
        }
    }
    for (const auto& [key, counts] : baseline_) {
        const auto matched = matched_.find(key);
        const auto own = counts.find(found_by_);
        const int found = matched != matched_.end() ? static_cast<int>(matched->second.size()) : 0;
        if (!options_.updates_baseline &&
            (own != counts.end() ? found < own->second : found == 0 && is_code_gone(key))) {
            sentences.push_back(fmt::format(
                "{}: the entry for {}{} is stale; --update-baseline removes it", options_.baseline, key.rule,
                key.file.empty() ? "" : fmt::format(" in {} of {}", key.function, key.file)));
        }
    }
    return sentences;
}

void Acceptance::update_baseline() {
    // Another check may have updated it meanwhile.
    std::error_code missing;
    Baseline updated = fs::exists(options_.baseline, missing) ? read_baseline(options_.baseline) : Baseline();
    std::erase_if(updated, [&](const auto& entry) { return is_code_gone(entry.first); });
    for (auto& [key, counts] : updated) {
        counts.erase(found_by_);
    }
    for (const auto& [key, lines] : matched_) {
        updated[key][found_by_] = static_cast<int>(lines.size());
    }
    write_baseline(options_.baseline, updated);
}

Verdict verdict_after_acceptance(std::span<const Finding> findings, bool has_failed) {
    std::vector<Finding> open;
    std::ranges::copy_if(findings, std::back_inserter(open),
                         [](const Finding& finding) { return finding.accepted.empty(); });
    return verdict_of(open, has_failed);
}

}  // namespace graphstep
