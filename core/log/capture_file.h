#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "core/analysis/statistics.h"
#include "core/log/log_file.h"

// A capture file is a log whose last chunk is a capture. All failures are `InputError`s.
namespace graphstep {

/// Appends the capture and commits. It takes the place of any that the log holds, whose blobs stay.
void write_capture(LogWriter& log, const Capture& capture);
/// The same with statistics that need not be the capture's, and without hiding input values.
void write_capture(LogWriter& log, const Capture& capture, const Statistics& statistics);
/// `path` is an empty file, or one of format 4 to append to.
void write_capture(const std::filesystem::path& path, const Capture& capture);

/// What can be said of a capture without reading its ops.
struct CaptureSummary {
    /// Its runs have sizes but no rows, unless it is from a GPU or of an earlier format.
    Capture capture;
    Statistics statistics;
    int format_version = newest_format_version;
};

/// Reads every format, and checks what it reads. Its errors name the file.
class CaptureReader {
public:
    explicit CaptureReader(const std::filesystem::path& path);

    /// Everything but the blobs.
    Capture read();
    /// Its time does not depend on the number of ops, unless `by_op` asks for those statistics too.
    CaptureSummary read_summary(bool by_op = false);
    /// The log that has this blob: the file itself, or the capture's `tensor_log`. A read must come first.
    LogReader& log_with_blob(const std::string& key);

private:
    CaptureSummary decode(bool with_runs, bool by_op);

    LogReader file_;
    std::string tensor_log_name_;
    std::optional<LogReader> tensor_log_;
};

/// Throws `InputError` if `path` holds something other than a capture, which saving would destroy.
void require_replaceable_by_capture(const std::filesystem::path& path);
/// Makes the capture one that refers to no blobs, and so cannot be replayed.
void forget_tensors(Capture& capture);
/// Safely writes over `destination` a copy that needs no other file. Without tensors, it cannot be replayed.
/// With a `replay`, the copy has only that one of the kept replays.
void copy_capture(const std::filesystem::path& source, const std::filesystem::path& destination,
                  bool with_tensors, std::int64_t replay = 0);

}  // namespace graphstep
