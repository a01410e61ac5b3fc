#pragma once

#include "core/export/export_job.h"

namespace graphstep {

/// `graphstep export` as it was typed. The command hands it to the window's program as JSON.
struct ExportRequest {
    /// Loads the files, and applies the preset and then the options. Throws `InputError`.
    ExportJob prepare(const ImportProgress& progress) const;
    /// Keeps the job's settings if that was asked for. It comes after an export that succeeded.
    void save_settings(const ExportJob& job) const;
    ExportView chosen_view() const;

    std::string file;
    /// Further ranks, or folders of further nodes.
    std::vector<std::string> more_files;
    std::string against;
    std::string view;
    std::string output;
    /// Negative for the capture's own cap.
    int streams = -1;
    /// How many levels to open; negative for as many as stay readable.
    int depth = -1;
    std::string color = "stream";

    std::string preset;
    std::string save_as_preset;
    /// Fields of a preset, which take the place of its own.
    Json overrides = Json::object();
    /// "START:END"
    std::string range;
    /// Names of lanes or headings, or parts of them.
    std::vector<std::string> lanes;
    std::vector<std::string> hide;
    /// "OLD=NEW"
    std::vector<std::string> renames;
    /// "TIME=LABEL" or "START:END=LABEL"
    std::vector<std::string> marks;
};

GRAPHSTEP_DECLARE_JSON(ExportRequest);

}  // namespace graphstep
