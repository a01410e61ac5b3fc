#pragma once

#include "core/export/figure_settings.h"
#include "core/export/opened_file.h"
#include "core/export/table.h"

namespace graphstep {

enum class ExportView { timeline, graph, diff, report };
inline constexpr std::array<std::string_view, 4> export_view_names{"timeline", "graph", "diff", "report"};

/// The extension of `output` in lower case. Throws `InputError` unless the view has such a format.
std::string format_of(ExportView view, const std::filesystem::path& output);
/// True for pictures and reports, which only the window's program can draw.
bool needs_window_program(ExportView view, const std::string& format);

/// What the dialog and the command both export from. Its functions throw `InputError`.
struct ExportJob {
    Arrangement arrange(Medium medium) const;
    /// Null unless the files are a job's ranks.
    const RankStack* stack() const { return opened_files.front().stack.get(); }
    /// The two of `opened_files` that a diff compares. They are the same if there is only one.
    std::array<int, 2> sides() const;
    /// The two files or, for a capture alone, its capture and the first retrace that differs. Nothing if
    /// there is no other.
    std::optional<Table> diff_table() const;
    /// The same two by the time of each operator. Nothing unless they are captures of a job's ranks.
    std::optional<Table> op_time_table() const;
    /// Throws where `diff_table` gives nothing.
    Table required_diff_table() const;
    /// Those of the imports, and the lanes that the settings name and the files lack.
    std::vector<std::string> notes() const;
    /// Refuses to replace one of its own files.
    void require_other_than_input(const std::filesystem::path& output) const;
    /// The formats that need no window.
    void write_data(ExportView view, const std::filesystem::path& output) const;

    /// One or two, or the ranks of a job.
    std::vector<OpenedFile> opened_files;
    FigureSettings settings;
    std::optional<int> streams;
    /// The two ranks of a job to compare. By default they are `most_different_pair`.
    std::optional<std::array<int, 2>> compared;
};

}  // namespace graphstep
