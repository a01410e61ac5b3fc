#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace graphstep {

/// `# graphstep: ignore[rule, rule]`
struct IgnoreComment {
    int line = 0;
    /// Its statement, or the next one if it stands on a line of its own.
    int first_line = 0;
    int last_line = 0;
    /// Empty if it lacks the brackets.
    std::vector<std::string> rules;
};

/// What the acceptance of findings needs of a Python file.
struct PythonSource {
    explicit PythonSource(std::string_view text);

    /// Without its comment, and without the white space outside its strings. Empty if there is no such line.
    std::string code_at(int line) const;

    std::vector<std::string> code;
    std::vector<IgnoreComment> comments;
};

}  // namespace graphstep
