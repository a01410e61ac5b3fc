#pragma once

#include <filesystem>

#include "core/base/files.h"
#include "core/trace/json.h"

namespace graphstep {

/// Where one run's report goes, so that no other run's is lost. That is report.json, and an earlier run's
/// moves to report-N.json. While another run is using report.json, it is report-N.json itself.
class ReportFile {
public:
    /// `private_folder` is this run's `TemporaryFolder` in the output folder. Throws `InputError` if
    /// report.json is something else than a report.
    explicit ReportFile(const std::filesystem::path& private_folder);
    ReportFile(const ReportFile&) = delete;
    ReportFile& operator=(const ReportFile&) = delete;
    ~ReportFile();

    /// Throws `InputError`.
    void write(const Json& report);
    std::filesystem::path name() const { return file_.filename(); }

private:
    std::filesystem::path file_;
    /// Locked for as long as report.json is this run's.
    int lock_ = -1;
    bool is_written_ = false;
};

}  // namespace graphstep
