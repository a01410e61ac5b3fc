#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace graphstep {

/// What tells a finding from others. It has no line's number and no message, which edits would change.
struct BaselineKey {
    std::string rule;
    /// Relative to the baseline's folder. For a finding that has no place, these three are empty.
    std::string file;
    std::string function;
    /// As `PythonSource::code_at` gives it.
    std::string code;
    /// The installed library's function that holds the cause, if one does.
    std::string inside;
    auto operator<=>(const BaselineKey&) const = default;
};

/// By key, and then by the check or the program that found it: on how many lines. docs/ci.md has the format.
using Baseline = std::map<BaselineKey, std::map<std::string, int>>;

/// These throw `InputError`.
Baseline read_baseline(const std::filesystem::path& file);
void write_baseline(const std::filesystem::path& file, const Baseline& baseline);

}  // namespace graphstep
