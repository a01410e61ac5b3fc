#include "core/io/source_excerpts.h"

#include <fstream>
#include <set>

namespace graphstep {
namespace {

constexpr int context_lines = 15;

SourceExcerpt read_excerpt(const std::string& file, const std::set<int>& wanted) {
    SourceExcerpt excerpt;
    std::ifstream stream(file);
    std::string text;
    for (int line = 1; std::getline(stream, text); ++line) {
        const auto next = wanted.lower_bound(line - context_lines);
        if (next == wanted.end()) {
            break;
        }
        if (*next <= line + context_lines) {
            excerpt[line] = text.substr(0, text.find('\r'));
        }
    }
    return excerpt;
}

}  // namespace

void add_source_excerpts(Capture& capture) {
    std::map<std::string, std::set<int>> wanted;
    const auto want = [&](const std::vector<Frame>& frames) {
        for (const Frame& frame : frames) {
            wanted[frame.file].insert(frame.line);
        }
    };
    want(capture.symbols.frames);
    for (const Finding& finding : capture.findings) {
        want(finding.stack);
    }
    for (const auto& [file, lines] : wanted) {
        capture.sources[file].merge(read_excerpt(file, lines));
    }
}

}  // namespace graphstep
