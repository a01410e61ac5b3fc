#include "core/log/source_excerpts.h"

#include <fstream>
#include <set>
#include <sstream>

#include "core/base/text.h"

namespace graphstep {
namespace {

constexpr int context_lines = 15;

/// Lines are numbered from 1, so the first entry is empty.
using Lines = std::vector<std::string>;

Lines read_lines(std::istream& stream, int last) {
    Lines lines(1);
    for (std::string text; std::ssize(lines) <= last && std::getline(stream, text);) {
        lines.push_back(text.substr(0, text.find('\r')));
    }
    return lines;
}

std::size_t indentation(const std::string& line) {
    return line.find_first_not_of(" \t");
}

/// The first and last line of the frame's function. For a lambda or a module, that is the frame's line alone.
std::pair<int, int> function_lines(const Lines& lines, const Frame& frame) {
    int first = frame.line;
    for (; first > 0; --first) {
        std::string_view text = trimmed(lines[first]);
        text.remove_prefix(text.starts_with("async ") ? 6 : 0);
        if (text.starts_with("def " + frame.function + "(") ||
            text.starts_with("def " + frame.function + "[")) {
            break;
        }
    }
    if (first == 0) {
        return {frame.line, frame.line};
    }
    int last = frame.line;
    for (int line = last + 1;
         line < std::ssize(lines) && indentation(lines[line]) > indentation(lines[first]); ++line) {
        last = trimmed(lines[line]).empty() ? last : line;
    }
    return {first, last};
}

SourceExcerpt read_excerpt(std::istream& stream, const std::set<Frame>& frames) {
    const Lines lines = read_lines(stream, std::ranges::max(frames, {}, &Frame::line).line + context_lines);
    SourceExcerpt excerpt;
    for (const Frame& frame : frames) {
        if (frame.line > 0 && frame.line < std::ssize(lines)) {
            const auto [first, last] = function_lines(lines, frame);
            for (int line = std::max(first, frame.line - context_lines);
                 line <= std::min(last, frame.line + context_lines); ++line) {
                excerpt[line] = lines[line];
            }
        }
    }
    return excerpt;
}

std::map<std::string, std::set<Frame>> frames_by_file(const Capture& capture) {
    std::map<std::string, std::set<Frame>> frames;
    const auto add = [&](const std::vector<Frame>& more) {
        std::ranges::for_each(more, [&](const Frame& frame) { frames[frame.file].insert(frame); });
    };
    add(capture.symbols.frames);
    capture.options.called_at.file.empty() ? void() : add({capture.options.called_at});
    for (const Operator& called : capture.symbols.operators) {
        called.kernel ? add(called.kernel->fused_lines) : void();
    }
    for (const Finding& finding : capture.findings) {
        add(finding.stack);
    }
    return frames;
}

}  // namespace

void add_source_excerpts(Capture& capture, const UnsavedSource& unsaved) {
    for (const auto& [file, frames] : frames_by_file(capture)) {
        std::ifstream on_disk(file);
        std::istringstream in_memory(!on_disk && unsaved ? unsaved(file) : "");
        capture.sources[file].merge(on_disk ? read_excerpt(on_disk, frames)
                                            : read_excerpt(in_memory, frames));
    }
}

void trim_source_excerpts(Capture& capture) {
    std::map<std::string, SourceExcerpt> trimmed_sources;
    for (const auto& [file, frames] : frames_by_file(capture)) {
        const SourceExcerpt& stored = capture.sources[file];
        for (const Frame& frame : frames) {
            // Counted from the line before the first that could be kept.
            const int origin = frame.line - context_lines - 1;
            Lines lines(2 * context_lines + 2);
            for (auto line = stored.upper_bound(origin);
                 line != stored.upper_bound(frame.line + context_lines); ++line) {
                lines[line->first - origin] = line->second;
            }
            const auto [first, last] = function_lines(lines, {file, context_lines + 1, frame.function});
            trimmed_sources[file].insert(stored.lower_bound(origin + first),
                                         stored.upper_bound(origin + last));
        }
    }
    capture.sources = std::move(trimmed_sources);
}

}  // namespace graphstep
