#pragma once

#include <set>

#include "core/log/source_excerpts.h"
#include "core/run/run_report.h"

namespace graphstep {

/// The findings of each test under `pytest --graphstep`, or of each cell of a notebook.
class TestFindings {
public:
    /// Takes an `expected` message: what a test has caught with `pytest.raises`.
    void expect(const Json& message);
    /// `id` is the capture's, or empty.
    void mark_expected(std::vector<Finding>& findings, const std::string& id) const;
    /// Those of the test's findings that it has not been given yet, each with its `capture`, its `text`, and
    /// whether its replay `is_kept`.
    Json take_new(const RunReport& report, const std::string& test, const UnsavedSource& sources);

private:
    std::set<std::string> failed_captures_;
    /// The test, file and line of each frame that a caught error went through.
    std::set<std::tuple<std::string, std::string, int>> failed_lines_;
    std::set<std::string> given_;
};

}  // namespace graphstep
