#include "core/log/capture_file.h"

#include <set>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/log/capture_fields.h"
#include "core/log/event_file.h"
#include "core/log/input_values.h"
#include "core/log/migration.h"
#include "core/log/replay_start.h"
#include "core/log/source_excerpts.h"
#include "core/trace/validate.h"

namespace graphstep {
namespace {

namespace fs = std::filesystem;

std::set<std::string> blob_keys(CaptureReader& reader, const Capture& capture) {
    std::set<std::string> keys;
    for (const KeptReplay& kept : capture.kept_replays) {
        if (!kept.start.empty()) {
            const ReplayStart start = read_replay_start(reader, capture, kept);
            keys.insert(kept.start);
            keys.insert(start.generators.begin(), start.generators.end());
            std::ranges::transform(start.memory, std::inserter(keys, keys.end()), &StartingValue::blob);
        }
    }
    for (const Run& run : capture.runs) {
        keys.insert(run.generators.begin(), run.generators.end());
        keys.insert(run.objects.begin(), run.objects.end());
        for (const Storage& storage : run.storages) {
            if (!storage.blob.empty()) {
                keys.insert(storage.blob.get());
            }
        }
    }
    keys.erase("");
    return keys;
}

}  // namespace

void write_capture(LogWriter& log, const Capture& capture, const Statistics& statistics) {
    Encoder encoder;
    encoder.store_rows = std::bind_front(&LogWriter::add_chunk, &log, ChunkKind::rows);
    encoder.write(capture);
    encoder.write(statistics);
    log.add_chunk(ChunkKind::capture, encoder.bytes);
    log.commit();
}

void write_capture(LogWriter& log, const Capture& capture) {
    Capture stored = capture;
    if (!capture.options.save_tensors && !capture.options.is_scratch) {
        hide_input_values(stored);
    }
    write_capture(log, stored, capture_statistics(stored, stored.options.streams));
}

void write_capture(const fs::path& path, const Capture& capture) {
    LogWriter log(path);
    write_capture(log, capture);
}

CaptureReader::CaptureReader(const fs::path& path) : file_(path) {
    if (file_.format_version() == newest_format_version &&
        file_.kind_of_chunk(file_.chunk_count()) == ChunkKind::events) {
        throw InputError("{} is the log of a process, not a capture; graphstep info describes it",
                         path.string());
    }
}

CaptureSummary CaptureReader::decode(bool with_runs, bool by_op) {
    CaptureSummary summary{.format_version = file_.format_version()};
    file_.reading([&](Database& database) {
        if (summary.format_version < newest_format_version) {
            summary.capture = migrate_capture(database);
        } else {
            const std::string bytes = file_.read_chunk(file_.chunk_count(), ChunkKind::capture);
            const decltype(Decoder::load_rows) load_rows = [&](std::int64_t number) {
                return file_.read_chunk(number, ChunkKind::rows);
            };
            Decoder decoder(bytes);
            decoder.load_rows = with_runs ? load_rows : nullptr;
            decoder.read(summary.capture);
            decoder.load_rows = by_op ? load_rows : nullptr;
            decoder.read(summary.statistics);
        }
        with_runs ? validate(summary.capture) : validate_without_rows(summary.capture);
    });
    tensor_log_name_ = summary.capture.tensor_log;
    return summary;
}

Capture CaptureReader::read() {
    return decode(true, false).capture;
}

CaptureSummary CaptureReader::read_summary(bool by_op) {
    if (file_.format_version() < newest_format_version) {
        CaptureSummary summary = decode(true, by_op);
        summary.statistics = capture_statistics(summary.capture, summary.capture.options.streams);
        return summary;
    }
    CaptureSummary summary = decode(false, by_op);
    // A GPU's graphs are described by the ops that their nodes belong to.
    return summary.capture.on_gpu() ? decode(true, by_op) : summary;
}

LogReader& CaptureReader::log_with_blob(const std::string& key) {
    if (tensor_log_name_.empty()) {
        return file_;
    }
    // Whatever the capture names, only a file beside it is read.
    const fs::path path =
        fs::weakly_canonical(file_.path()).parent_path() / fs::path(tensor_log_name_).filename();
    const auto missing = [&](std::string_view problem) {
        return InputError(
            "the tensors of {} are in its run's log, {}, {}. Keep the two files in one folder, or use "
            "graphstep "
            "copy in the run's folder to make a capture that stands alone",
            file_.path().string(), path.string(), problem);
    };
    if (std::error_code absent; !tensor_log_ && !fs::exists(path, absent)) {
        throw missing("which is missing");
    }
    LogReader& log = tensor_log_ ? *tensor_log_ : tensor_log_.emplace(path);
    if (!log.has_blob(key)) {
        throw missing("but that file lacks them, so it is another run's or is damaged");
    }
    return log;
}

void require_replaceable_by_capture(const fs::path& path) {
    std::error_code missing;
    if (fs::is_regular_file(path, missing) && !fs::is_empty(path) && path.extension() != ".gstep" &&
        (!has_log_header(path) || is_process_log(path))) {
        throw InputError("{} exists and is not a capture, so it will not be replaced", path.string());
    }
}

void forget_tensors(Capture& capture) {
    capture.tensor_log.clear();
    for (KeptReplay& kept : capture.kept_replays) {
        kept.start.clear();
    }
    for (Run& run : capture.runs) {
        run.has_state = false;
        std::ranges::fill(run.generators, "");
        std::ranges::fill(run.objects, "");
        for (std::size_t id = 0; id < run.storages.size(); ++id) {
            if (!run.storages[id].blob.empty()) {
                run.storages.edit(id).blob = {};
            }
        }
    }
}

void copy_capture(const fs::path& source, const fs::path& destination, bool with_tensors,
                  std::int64_t replay) {
    require_replaceable_by_capture(destination);
    StagedFile staged(destination);
    CaptureReader reader(source);
    Capture capture = reader.read();
    if (replay != 0) {
        require_distinct(source, destination);
        std::erase_if(capture.kept_replays, [&](const KeptReplay& kept) { return kept.number != replay; });
    }
    if (!with_tensors) {
        capture.kept_replays.clear();
        require_distinct(source, destination);
        capture.options.save_tensors = capture.options.is_scratch = false;
        trim_source_excerpts(capture);
        capture.options.remote.file.clear();
        forget_tensors(capture);
    }
    {
        LogWriter log(staged.path());
        for (const std::string& key : blob_keys(reader, capture)) {
            log.copy_blob(reader.log_with_blob(key), key);
        }
        capture.tensor_log.clear();
        write_capture(log, capture);
    }
    staged.commit();
}

}  // namespace graphstep
