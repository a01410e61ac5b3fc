#pragma once

#include <map>

#include "core/protocol/host.h"
#include "core/protocol/link.h"
#include "core/run/report_file.h"

namespace graphstep {

/// The output folder of a run on a host, filled from what the host sends. All failures are `InputError`s.
class RunMirror {
public:
    RunMirror(const std::filesystem::path& folder, Host host);

    /// The captures of earlier runs.
    std::vector<std::string> taken_names() const;
    void take_piece(const Message& piece);
    void take_report(Json report);
    /// Says in the report, if one has arrived, why it ends here. Returns how many captures it lists.
    std::optional<std::int64_t> cut_off(const std::string& why);
    std::filesystem::path report_name() const { return report_file_.name(); }

private:
    std::filesystem::path place_for(const std::string& wanted) const;

    std::filesystem::path folder_;
    Host host_;
    TemporaryFolder private_folder_;
    ReportFile report_file_;
    IncomingFile incoming_;
    std::filesystem::path arriving_;
    /// By the host's name for each file that is whole.
    std::map<std::string, std::filesystem::path> files_;
    Json report_;
};

}  // namespace graphstep
