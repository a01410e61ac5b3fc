#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/trace/symbols.h"

namespace graphstep {

struct SourceLines {
    std::string file;
    int first = 0;
    int last = 0;

    bool contain(const Frame& frame) const {
        return frame.line >= first && frame.line <= last && frame.file == file;
    }
    bool contain_any(const std::vector<Frame>& stack) const {
        return std::ranges::any_of(stack, [&](const Frame& frame) { return contain(frame); });
    }
};

/// An `if` or a loop, and the lines whose running it decides.
struct ControlStatement {
    int line = 0;
    std::string function;
    SourceLines governs;
    /// A loop, or an `if` that leaves one.
    bool is_loop = false;
    /// The lines of that loop's body.
    SourceLines body;
};

/// What the program text does with a value.
struct Influence {
    std::vector<SourceLines> uses;
    std::vector<ControlStatement> controls;
};

/// Answers questions about the model's source. It takes Python's own parser.
class SourceReader {
public:
    using LinesByFile = std::map<std::string, std::set<int>>;

    virtual ~SourceReader() = default;
    /// Follows the value made on the innermost line of `stack`, but not through `lines_with_ops`, which
    /// assign tensors.
    virtual Influence influence_of(const std::vector<Frame>& stack, const LinesByFile& lines_with_ops) = 0;
    /// The first line from the frame's on where its function assigns the variable or attribute, or 0.
    virtual int assignment_line(const Frame& frame, const std::string& variable) = 0;
    /// As `UnsavedSource`.
    virtual std::string unsaved_source(const std::string& file) = 0;
};

}  // namespace graphstep
