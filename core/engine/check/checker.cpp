#include "core/engine/check/checker.h"

#include <spdlog/spdlog.h>

#include "core/analysis/diff/run_diff.h"
#include "core/analysis/tolerance.h"
#include "core/base/error.h"
#include "core/base/scope_exit.h"
#include "core/engine/check/gpu_back_end.h"
#include "core/engine/check/non_finite_scan.h"
#include "core/engine/replay/timing.h"
#include "core/engine/values/compare.h"

namespace graphstep {

Checker::Checker(Program& program, const CheckOptions& options, const Environment& environment)
    : program_(program),
      run_count_(options.warm_ups + 1 + options.retraces),
      session_(options, environment,
               is_programs_calls(options.made_by) ? RecordingSession::Tensors::in_process_log
                                                  : RecordingSession::Tensors::in_memory),
      watchdog_(program, {}) {}

Checker::Checker(Program& program, const CheckOptions& options, const Environment& environment,
                 const std::filesystem::path& file, CheckHooks hooks)
    : program_(program),
      hooks_(std::move(hooks)),
      run_count_(options.warm_ups + 1 + options.retraces),
      session_(options, environment, file),
      watchdog_(program, [this](const CrashOrTimeout& incident) { save_and_exit(incident); }) {}

void Checker::run() {
    const ScopeExit leave_as_found([&] {
        if (!gpu_fault()) {
            undo_log_.undo();
        }
        program_.restore();
        stop_replaying();
    });
    load();
    while (wants_call()) {
        make_run();
    }
    if (at_capture_ && !failure_) {
        back_end_->try_graphs(at_capture_->first);
    }
    {
        const std::scoped_lock lock(context_.mutex);
        conclude(&program_);
    }
    if (options().timing && at_capture_ && !failure_ && capture_.gpu.fault.code == 0) {
        measure();
    }
    hooks_.on_progress("Saving", 1);
    const std::scoped_lock lock(context_.mutex);
    if (options().made_by == RecordingSource::check) {
        session_.commit();
    }
}

void Checker::load() {
    hooks_.on_progress("Building the model", 0);
    watchdog_.allow(options().timeout_s);
    const std::optional<Raised> raised = session_.load(program_);
    watchdog_.allow(0);
    const CheckContext site{program_, session_, watchdog_, hooks_.on_progress};
    back_end_ = capture_.on_gpu() && !watches_only() && !note_gpu_fault(no_id)
                    ? make_gpu_back_end(require_gpu(), site)
                    : std::make_unique<BackEnd>(site);
    if (raised) {
        failure_ = {Failure::Kind::exception, raised->type, raised->message, raised->stack};
    } else {
        place_state();
    }
}

void Checker::stop_replaying() {
    back_end_.reset();
    at_capture_.reset();
    replayer_.reset();
    written_state_.clear();
    undo_log_ = {};
}

void Checker::announce(const std::string& stage) const {
    hooks_.on_progress(stage, (static_cast<double>(capture_.runs.size()) + 0.5) / (run_count_ + 1));
}

bool Checker::note_gpu_fault(int run, Execution execution) {
    const std::optional<GpuError> fault = capture_.on_gpu() ? gpu_fault() : std::nullopt;
    if (fault) {
        const std::scoped_lock lock(context_.mutex);
        capture_.gpu.fault = {fault->code, fault->what(), execution, run};
        failure_ = failure_.value_or(Failure{.run = run});
    }
    return fault.has_value();
}

void Checker::place_state() {
    for (const NamedTensor& held : program_.state()) {
        if (context_.storages.find(held.tensor) == nullptr || held.placement == Placement::device) {
            context_.storages.entry_for(held.tensor).placement = held.placement;
        }
    }
}

void Checker::make_run() {
    const auto run = static_cast<int>(capture_.runs.size());
    const int warm_ups = options().warm_ups;
    const RunKind kind = run < warm_ups    ? RunKind::warm_up
                         : run == warm_ups ? RunKind::capture
                                           : RunKind::retrace;
    announce(kind == RunKind::warm_up ? fmt::format("Warm-up {} of {}", run + 1, warm_ups)
             : kind == RunKind::capture
                 ? "Capturing"
                 : fmt::format("Retrace {} of {}", run - warm_ups, options().retraces));
    watchdog_.allow(options().timeout_s);
    const std::vector<NamedTensor> inputs = back_end_->prepare_call(run, kind);
    std::optional<Lockstep> lockstep;
    if (kind == RunKind::retrace) {
        std::vector<at::Tensor> values;
        std::ranges::transform(inputs, std::back_inserter(values), &NamedTensor::tensor);
        // Carried on, rounding would grow from call to call until it looked like a fault.
        if (watches_only() || std::exchange(replay_has_rounded_, false)) {
            take_live_state();
        }
        lockstep.emplace(*replayer_, values);
    }
    if (kind != RunKind::warm_up) {
        back_end_->before_call(inputs);
    }
    // `prepare` does not look for NaN, and other checks replay to find its source only if they have seen any.
    const bool looks_for_non_finite = options().made_by != RecordingSource::prepare;
    bool has_non_finite = false;
    const Recording recording =
        record(run, kind, inputs, [&](const Recording& live, OpId op, std::span<const c10::IValue> results) {
            has_non_finite =
                has_non_finite || (looks_for_non_finite && may_make_non_finite(live.run.ops[op], results));
            if (lockstep) {
                lockstep->follow(live, op, results);
            }
        });
    capture_.environment.job = program_.membership();
    if (failure_ && fails_only_on_varied_inputs(run, kind)) {
        recording.undo_log.undo();
        if (lockstep) {
            replayer_.emplace(lockstep->start());
            replay_has_rounded_ = true;
        }
        failure_.reset();
        program_.vary_inputs_less();
        return;
    }
    // The model runs each op before the replay does, so if the replay raised, the fault is its own.
    const bool in_replay = lockstep && lockstep->replay_raised();
    const bool faulted = note_gpu_fault(run, in_replay ? Execution::one_stream : Execution::eager);
    {
        const std::scoped_lock lock(context_.mutex);
        faulted ? add_lost_run(recording) : add_run(recording, lockstep ? &*lockstep : nullptr);
    }
    if (options().made_by != RecordingSource::check && kind != RunKind::retrace) {
        kept_ = recording;
        kept_->outputs.clear();
    }
    if (failure_) {
        failure_->only_under_capture = faulted ? in_replay
                                               : kind != RunKind::warm_up && !watches_only() &&
                                                     passes_outside_capture(recording.run, inputs);
        return;
    }
    if (kind != RunKind::warm_up) {
        back_end_->after_call(recording);
    }
    if (kind == RunKind::capture) {
        replay_capture(recording);
    } else if (lockstep) {
        finish_retrace(*lockstep, recording);
    }
    if (!has_non_finite) {
        return;
    }
    const ReplayPlan own_plan(capture_.symbols, recording.run, ReplayPlan::Source::this_process,
                              context_.device());
    capture_.runs.back().non_finite = scan_for_non_finite({own_plan, recording.state});
}

Recording Checker::record(int run, RunKind kind, const std::vector<NamedTensor>& inputs,
                          Recorder::Observer observer) {
    const std::unique_ptr<Recorder> recorder = session_.new_recorder(kind, inputs, {back_end_->watch()});
    std::optional<Raised> raised;
    {
        const ScopeExit stop([&] {
            watchdog_.allow(0);
            set_in_progress(nullptr);
            if (!watches_only()) {
                undo_log_.absorb(recorder->so_far().undo_log);
            }
        });
        set_in_progress(recorder.get());
        recorder->record([&] { raised = program_.call(kind != RunKind::warm_up); }, std::move(observer));
    }
    if (!recorder->refusal().empty()) {
        throw InputError("{}", recorder->refusal());
    }
    for (std::string& generator : program_.generators_used()) {
        recorder->add_event(HostEventKind::random, std::move(generator), {}, no_id);
    }
    if (raised) {
        failure_ = {Failure::Kind::exception, raised->type, raised->message, raised->stack, run};
    }
    return std::move(*recorder).finish(!raised, program_.take_outputs(), program_.state());
}

bool Checker::passes_outside_capture(const Run& failed, const std::vector<NamedTensor>& inputs) {
    return std::ranges::count(failed.events, HostEventKind::capture_query, &HostEvent::kind) > 0 &&
           passes(inputs, false);
}

void Checker::set_in_progress(const Recorder* recorder) {
    const std::scoped_lock lock(context_.mutex);
    in_progress_ = recorder;
}

/// State is saved at once, since most of it is the model's own memory, which later runs may change.
void Checker::add_run(const Recording& recording, const Lockstep* lockstep) {
    const int run = session_.add_run(recording.run);
    if (recording.run.kind == RunKind::capture || !recording.run.finished) {
        capture_.main_run = run;
        session_.keep_state(run, recording.state);
    } else if (lockstep != nullptr) {
        session_.keep_state(run, recording.state, &lockstep->start());
    }
}

/// For a run on a GPU that cannot be read any more. The captured run, if there is one, stays the main
/// one, since it can still be replayed on this run's inputs.
void Checker::add_lost_run(const Recording& recording) {
    const int run = session_.add_run(recording.run);
    if (capture_.main_run == no_id) {
        capture_.main_run = run;
    } else {
        session_.keep_state(run, back_end_->state_after_fault(recording));
    }
}

void Checker::replay_capture(const Recording& captured) {
    announce("Replaying");
    plan_.emplace(capture_.symbols, capture_.runs.back(), ReplayPlan::Source::this_process,
                  context_.device());
    replayer_.emplace(*plan_, captured.state);
    for (const auto& [storage, live, before] : captured.undo_log.writes) {
        if (captured.run.storages[storage].origin == StorageOrigin::state) {
            written_state_.emplace_back(storage, live);
        }
    }
    const ValueComparison& values =
        capture_.replay_checks.emplace_back(capture_.main_run, compare_whole_replay(*replayer_, captured))
            .values;
    note_rounding(values);
    if (!values.interruption.empty()) {
        return;
    }
    at_capture_ = {Replayer(*plan_, captured.state), *replayer_};
}

/// Comes after the verdict, which nothing that happens here can change.
void Checker::measure() {
    const Replayer start = std::exchange(at_capture_, std::nullopt)->first;
    replayer_.reset();
    // Only a model that does the same in every call is known to write nothing that the undo log lacks.
    const auto time_call = [&] {
        const ScopeExit stop([&] { watchdog_.allow(0); });
        watchdog_.allow(options().timeout_s);
        return program_.time_call();
    };
    // Each rank would settle on its own number of calls, and their collectives would not pair up.
    const Membership& job = capture_.environment.job;
    const bool may_call =
        capture_.verdict == Verdict::replayable && (job.peers != Peers::real || job.world_size == 1);
    try {
        back_end_->measure(start, may_call ? time_call : TimeEagerCall());
    } catch (const std::exception& error) {
        spdlog::warn("the replay could not be timed: {}", error.what());
        capture_.replay_timing = {};
    }
}

void Checker::finish_retrace(Lockstep& lockstep, const Recording& retrace) {
    const int run = static_cast<int>(capture_.runs.size()) - 1;
    ReplayCheck check{run, lockstep.finish(retrace)};
    if ((!check.values.ops.empty() || !check.values.outputs.empty()) &&
        diff_runs({&capture_, capture_.captured_run()}, {&capture_, run}).equal()) {
        measure_rounding(check.values, lockstep.start(), hooks_.on_progress);
        note_rounding(check.values);
    }
    const auto unchanged = [](const Replayer& before, const Replayer& after, const Port& port) {
        return before.has_value(port.tensor) &&
               deviation(before.value(port.tensor), after.value(port.tensor)).differing_elements == 0;
    };
    const Run& captured = plan_->run();
    if (at_capture_ && check.values.exact() &&
        !std::ranges::all_of(captured.inputs, std::bind_front(unchanged, std::cref(at_capture_->first),
                                                              std::cref(lockstep.start())))) {
        for (const Port& port : captured.outputs) {
            if (port.name.starts_with("output.") && unchanged(at_capture_->second, *replayer_, port)) {
                check.unchanged_outputs.push_back(port.name);
            }
        }
    }
    capture_.replay_checks.push_back(std::move(check));
}

void Checker::note_rounding(const ValueComparison& values) {
    replay_has_rounded_ =
        classify_difference(values, capture_.symbols, plan_->run()).kind == ValueVerdict::Kind::rounding;
}

// A graph works on the model's own memory.
void Checker::take_live_state() {
    for (const auto& [storage, live] : written_state_) {
        replayer_->state().memory[storage] = live.clone();
    }
}

void Checker::conclude(SourceReader* source) {
    note_reseeding();
    session_.evaluate(source);
    concluded_ = true;
}

void check(Program& program, const CheckOptions& options, const Environment& environment,
           const std::filesystem::path& file, const CheckHooks& hooks) {
    CheckOptions settled = options;
    try {
        if (!why_gpu_is_virtual().empty() && !options.allows_emulation && options.device != "cpu") {
            throw InputError("{}", why_gpu_is_virtual());
        }
        // With "auto", the virtual GPU is only for a target that asks for CUDA.
        if (options.device == "cuda" || (options.device == "auto" && why_gpu_is_virtual().empty())) {
            require_gpu();
        }
    } catch (const InputError& error) {
        if (options.device != "auto") {
            throw InputError("cannot use the device {}: {}", options.device, error.what());
        }
        spdlog::debug("checking on the CPU, since {}", error.what());
        settled.device = "cpu";
    }
    Checker(program, settled, environment, file, hooks).run();
}

}  // namespace graphstep
