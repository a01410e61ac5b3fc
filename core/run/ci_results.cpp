#include "core/run/ci_results.h"

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/messages.h"
#include "core/base/text.h"
#include "core/report/sarif_report.h"
#include "core/run/exit_status.h"

namespace graphstep {
namespace {

namespace fs = std::filesystem;

void require_replaceable_by_sarif(const fs::path& file) {
    const StagedFile can_be_written(file);
    if (std::error_code missing; fs::is_regular_file(file, missing) && fs::file_size(file, missing) > 0) {
        const Json earlier = Json::parse(open_for_reading(file), nullptr, false);
        if (!earlier.contains("runs") || !earlier.contains("version")) {
            throw InputError("{} exists and is no SARIF file, so it is not replaced", file.string());
        }
    }
}

/// Code scanning names files relative to the repository.
fs::path repository_around(const fs::path& folder) {
    std::error_code missing;
    for (fs::path outer = folder; outer.has_relative_path(); outer = outer.parent_path()) {
        if (fs::exists(outer / ".git", missing)) {
            return outer;
        }
    }
    return folder;
}

}  // namespace

CiResults::CiResults(CiOptions options, std::string found_by)
    : options_(std::move(options)), acceptance_(options_.acceptance, std::move(found_by)) {
    if (!options_.sarif.empty()) {
        require_replaceable_by_sarif(options_.sarif);
        if (const std::string& baseline = options_.acceptance.baseline;
            !baseline.empty() && fs::weakly_canonical(fs::absolute(options_.sarif)) ==
                                     fs::weakly_canonical(fs::absolute(baseline))) {
            throw InputError("--sarif and --baseline name the same file");
        }
    }
}

int CiResults::finish(std::span<const Finding> findings, bool has_failed, const fs::path& folder) {
    // What a failed program did not get to may still have its findings.
    const std::vector<std::string> stale = has_failed ? std::vector<std::string>() : acceptance_.stale();
    std::ranges::for_each(stale, print_message);
    if (const auto accepted =
            std::ranges::count_if(findings, [](const Finding& one) { return !one.accepted.empty(); });
        accepted > 0) {
        print_message(count_text(accepted, "finding is", "findings are") + " accepted" +
                      (options_.shows_accepted ? "" : "; --show-accepted lists them"));
    }
    if (options_.acceptance.updates_baseline && has_failed) {
        print_message(options_.acceptance.baseline +
                      " is as it was, since the program did not reach its end");
    } else if (options_.acceptance.updates_baseline) {
        acceptance_.update_baseline();
        print_message("updated " + options_.acceptance.baseline);
    }
    if (!options_.sarif.empty()) {
        write_file(options_.sarif,
                   json_text(sarif_json(findings, repository_around(folder), stale, has_failed), 2) + "\n");
    }
    return exit_status_of(verdict_after_acceptance(findings, has_failed));
}

}  // namespace graphstep
