#include "core/engine/session/recording_session.h"

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/engine/session/process_log.h"
#include "core/engine/values/settings.h"
#include "core/log/capture_file.h"
#include "core/log/source_excerpts.h"
#include "core/rules/evaluate.h"
#include "core/rules/library_causes.h"

namespace graphstep {
namespace {

ProcessLog& require_process_log() {
    ProcessLog* const log = ProcessLog::current();
    return log != nullptr ? *log : throw InputError("the process's log has ended");
}

void log_range(const CheckOptions& options, RunKind kind, bool begins) {
    if (ProcessLog* const log = ProcessLog::current()) {
        const RangeKind range = options.made_by == RecordingSource::step ? RangeKind::step
                                : kind == RunKind::warm_up               ? RangeKind::warm_up
                                : kind == RunKind::capture               ? RangeKind::capture
                                                                         : RangeKind::retrace;
        log->append(begins ? Event::Detail(RangeBegin{range, options.target}) : RangeEnd{range});
    }
}

}  // namespace

RecordingSession::RecordingSession(const CheckOptions& options, const Environment& environment,
                                   Tensors tensors)
    : capture{.options = options, .environment = environment}, tensors_(tensors) {
    // Replay plans point into the runs.
    capture.runs.reserve(options.warm_ups + options.retraces + 2);
    context.on_range = std::bind_front(log_range, std::cref(capture.options));
}

RecordingSession::RecordingSession(const CheckOptions& options, const Environment& environment,
                                   const std::filesystem::path& file)
    : RecordingSession(options, environment) {
    file_.emplace(file);
}

std::optional<Raised> RecordingSession::load(Program& program) {
    // A capture that is saved because the model crashes while it is built must not say "auto".
    const CheckOptions asked = capture.options;
    capture.options.device = asked.device == "cpu" ? "cpu" : "cuda";
    std::optional<Raised> raised = program.load(asked, context);
    capture.options.device = context.storages.on_gpu ? "cuda" : "cpu";
    capture.environment.job = program.membership();
    note_settings(capture.environment);
    if (capture.on_gpu()) {
        note_gpu(capture);
    }
    return raised;
}

std::unique_ptr<Recorder> RecordingSession::new_recorder(RunKind kind, const std::vector<NamedTensor>& inputs,
                                                         RecorderOptions options) {
    return std::unique_ptr<Recorder>(
        new Recorder(context, kind, inputs, options, capture.runs.empty() ? nullptr : &capture.runs.back()));
}

int RecordingSession::add_run(const Run& run) {
    capture.runs.push_back(run);
    return static_cast<int>(capture.runs.size()) - 1;
}

AddBlob RecordingSession::blob_store() {
    return file_ ? AddBlob(std::bind_front(&LogWriter::add_blob, &*file_))
                 : std::bind_front(&ProcessLog::add_blob, &require_process_log());
}

void RecordingSession::keep_state(int run, const RunState& state, const Replayer* replay) {
    if (!file_ && tensors_ == Tensors::in_memory) {
        kept_states_.insert_or_assign(run, state);
        return;
    }
    if (!capture.options.save_tensors || !storing_problem_.empty()) {
        return;
    }
    try {
        save_state(blob_store(), capture.runs[run], state, replay);
        capture.runs[run].has_state = run == capture.main_run;
    } catch (const InputError& error) {
        if (file_) {
            throw;
        }
        // The program goes on, and so do the rules.
        storing_problem_ = error.what();
    }
}

const RunState* RecordingSession::kept_state(int run) const {
    const auto found = kept_states_.find(run);
    return found == kept_states_.end() ? nullptr : &found->second;
}

void RecordingSession::evaluate(SourceReader* source) {
    graphstep::evaluate(capture, source);
    add_source_excerpts(capture, [&](const std::string& file) {
        return source != nullptr ? source->unsaved_source(file) : "";
    });
    explain_library_causes(capture);
}

void RecordingSession::commit() {
    write_capture(file_.value(), capture);  // NOLINT(bugprone-unchecked-optional-access)
}

void RecordingSession::save(const std::filesystem::path& file, Tensors tensors) const {
    if (!storing_problem_.empty()) {
        throw InputError("{}", storing_problem_);
    }
    const bool shares_tensors = capture.options.save_tensors &&
                                (tensors == Tensors::in_process_log || tensors_ == Tensors::in_process_log);
    require_replaceable_by_capture(file);
    StagedFile staged(file);
    {
        LogWriter writer(staged.path());
        Capture saved = capture;
        for (const auto& [run, state] : kept_states_) {
            if (saved.options.save_tensors) {
                save_state(shares_tensors
                               ? AddBlob(std::bind_front(&ProcessLog::add_blob, &require_process_log()))
                               : std::bind_front(&LogWriter::add_blob, &writer),
                           saved.runs[run], state);
                saved.runs[run].has_state = run == saved.main_run;
            }
        }
        saved.tensor_log = shares_tensors ? require_process_log().file_name() : "";
        write_capture(writer, saved);
    }
    staged.commit();
}

}  // namespace graphstep
