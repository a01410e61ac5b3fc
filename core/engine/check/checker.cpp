#include "core/engine/check/checker.h"

#include <spdlog/spdlog.h>

#include <cstring>

#include "core/analysis/diff/run_diff.h"
#include "core/analysis/rules/judge.h"
#include "core/base/error.h"
#include "core/base/scope_exit.h"
#include "core/engine/check/lockstep.h"
#include "core/engine/check/non_finite_scan.h"
#include "core/engine/check/watchdog.h"
#include "core/engine/gpu/gpu_back_end.h"
#include "core/engine/replay/stored_state.h"
#include "core/engine/replay/timing.h"
#include "core/engine/values/compare.h"
#include "core/engine/values/settings.h"
#include "core/io/source_excerpts.h"

namespace graphstep {
namespace {

using namespace std::chrono_literals;

/// Gives the calls that a crash left open their ends.
void close_unfinished(Run& run) {
    run.duration_ns = run.ops.empty() ? 0 : run.ops.back().time.end_ns();
    for (CallId call = run.ops.empty() ? no_id : run.ops.back().call; call != no_id;
         call = run.calls[call].parent) {
        if (run.calls[call].end_op == run.calls[call].first_op) {
            run.calls[call].end_op = static_cast<OpId>(run.ops.size());
        }
    }
}

class Checker {
public:
    Checker(Program& program, const CheckOptions& options, const Environment& environment,
            const std::filesystem::path& file, const CheckHooks& hooks)
        : program_(program),
          hooks_(hooks),
          capture_{.options = options, .environment = environment},
          writer_(file),
          context_(capture_.symbols),
          watchdog_(program, [this](const Disaster& disaster) { rescue(disaster); }) {
        // The replay's plan points into a run.
        capture_.runs.reserve(run_count() + 1);
    }

    void run() {
        const ScopeExit leave_as_found([&] {
            if (!gpu_fault()) {
                journal_.undo();
            }
            program_.restore();
        });
        hooks_.on_progress("Building the model", 0);
        watchdog_.allow(options().timeout_s);
        // Until the model is built, a capture that is rescued must not say "auto".
        const CheckOptions asked = options();
        capture_.options.device = asked.device == "cpu" ? "cpu" : "cuda";
        const std::optional<Raised> raised = program_.load(asked, context_);
        watchdog_.allow(0);
        choose_back_end();
        if (raised) {
            failure_ = {Failure::Kind::exception, raised->type, raised->message, raised->stack};
        } else {
            place_state();
        }
        for (int run = 0; run < run_count() && !failure_; ++run) {
            make_run(run);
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
        writer_.commit(capture_);
    }

private:
    const CheckOptions& options() const { return capture_.options; }
    int run_count() const { return options().warm_ups + 1 + options().retraces; }

    void announce(const std::string& stage) const {
        hooks_.on_progress(stage, (static_cast<double>(capture_.runs.size()) + 0.5) / (run_count() + 1));
    }

    void choose_back_end() {
        const CheckSite site{program_, context_, capture_, watchdog_, hooks_.on_progress};
        capture_.options.device = context_.storages.on_gpu ? "cuda" : "cpu";
        note_settings(capture_.environment);
        if (capture_.on_gpu()) {
            note_gpu(capture_.environment, require_gpu());
        }
        back_end_ = capture_.on_gpu() && !note_gpu_fault(no_id) ? make_gpu_back_end(require_gpu(), site)
                                                                : std::make_unique<BackEnd>(site);
    }

    bool note_gpu_fault(int run, Execution execution = Execution::eager) {
        const std::optional<GpuError> fault = capture_.on_gpu() ? gpu_fault() : std::nullopt;
        if (fault) {
            const std::scoped_lock lock(context_.mutex);
            capture_.gpu.fault = {fault->code, fault->what(), execution, run};
            failure_ = failure_.value_or(Failure{.run = run});
        }
        return fault.has_value();
    }

    void place_state() {
        for (const NamedTensor& held : program_.state()) {
            if (context_.storages.find(held.tensor) == nullptr || held.placement == Placement::device) {
                context_.storages.entry_for(held.tensor).placement = held.placement;
            }
        }
    }

    void make_run(int run) {
        const int warm_ups = options().warm_ups;
        const RunKind kind = run < warm_ups    ? RunKind::warm_up
                             : run == warm_ups ? RunKind::capture
                                               : RunKind::retrace;
        announce(kind == RunKind::warm_up ? fmt::format("Warm-up {} of {}", run + 1, warm_ups)
                 : kind == RunKind::capture
                     ? "Capturing"
                     : fmt::format("Retrace {} of {}", run - warm_ups, options().retraces));
        watchdog_.allow(options().timeout_s);
        const std::vector<NamedTensor> inputs = program_.prepare(run, kind);
        std::optional<Lockstep> lockstep;
        if (kind == RunKind::retrace) {
            std::vector<at::Tensor> values;
            std::ranges::transform(inputs, std::back_inserter(values), &NamedTensor::tensor);
            lockstep.emplace(*replayer_, values);
        }
        if (kind != RunKind::warm_up) {
            back_end_->before_call(inputs);
        }
        const Recording recording =
            record(run, kind, inputs,
                   lockstep ? std::bind_front(&Lockstep::follow, &*lockstep) : Recorder::Observer());
        // The model runs each op before the replay does, so if the replay raised, the fault is its own.
        const bool in_replay = lockstep && lockstep->replay_raised();
        const bool faulted = note_gpu_fault(run, in_replay ? Execution::one_stream : Execution::eager);
        {
            const std::scoped_lock lock(context_.mutex);
            faulted ? add_lost_run(recording) : add_run(recording, lockstep ? &*lockstep : nullptr);
        }
        if (failure_) {
            failure_->only_under_capture =
                faulted ? in_replay
                        : kind != RunKind::warm_up && passes_outside_capture(recording.run, inputs);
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
        const ReplayPlan own_plan(capture_.symbols, recording.run, ReplayPlan::Source::this_process,
                                  context_.device());
        capture_.runs.back().non_finite = scan_for_non_finite({own_plan, recording.state});
    }

    Recording record(int run, RunKind kind, const std::vector<NamedTensor>& inputs,
                     Recorder::Observer observer) {
        Recorder recorder(context_, kind, inputs, {back_end_->watch()});
        std::optional<Raised> raised;
        {
            const ScopeExit stop([&] {
                watchdog_.allow(0);
                set_in_progress(nullptr);
                journal_.absorb(recorder.so_far().journal);
            });
            set_in_progress(&recorder);
            recorder.record([&] { raised = program_.call(kind != RunKind::warm_up); }, std::move(observer));
        }
        if (!recorder.refusal().empty()) {
            throw InputError("{}", recorder.refusal());
        }
        for (std::string& generator : program_.generators_used()) {
            recorder.add_event(HostEventKind::random, std::move(generator), {}, no_id);
        }
        if (raised) {
            failure_ = {Failure::Kind::exception, raised->type, raised->message, raised->stack, run};
        }
        return std::move(recorder).finish(!raised, program_.take_outputs(), program_.state());
    }

    bool passes_outside_capture(const Run& failed, const std::vector<NamedTensor>& inputs) {
        if (std::ranges::find(failed.events, HostEventKind::capture_query, &HostEvent::kind) ==
            failed.events.end()) {
            return false;
        }
        Recorder recorder(context_, RunKind::warm_up, inputs, {back_end_->watch()});
        const ScopeExit stop([&] {
            watchdog_.allow(0);
            journal_.absorb(recorder.so_far().journal);
        });
        bool passed = false;
        watchdog_.allow(options().timeout_s);
        recorder.record([&] { passed = !program_.call(false); });
        return passed;
    }

    void set_in_progress(const Recorder* recorder) {
        const std::scoped_lock lock(context_.mutex);
        in_progress_ = recorder;
    }

    /// State is saved at once, since most of it is the model's own memory, which later runs may change.
    void add_run(const Recording& recording, const Lockstep* lockstep = nullptr) {
        Run& run = capture_.runs.emplace_back(recording.run);
        const bool is_main = run.kind == RunKind::capture || !run.finished;
        if (is_main) {
            capture_.main_run = static_cast<int>(capture_.runs.size()) - 1;
        }
        if (options().save_tensors && is_main) {
            save_state(writer_, run, recording.state);
            run.has_state = true;
        } else if (options().save_tensors && lockstep != nullptr) {
            save_retrace_state(writer_, run, recording.state, lockstep->start());
        }
    }

    /// For a run on a GPU that cannot be read any more. The captured run, if there is one, stays the main
    /// one, since it can still be replayed on this run's inputs.
    void add_lost_run(const Recording& recording) {
        Run& run = capture_.runs.emplace_back(recording.run);
        if (capture_.main_run == no_id) {
            capture_.main_run = static_cast<int>(capture_.runs.size()) - 1;
        } else if (options().save_tensors) {
            save_state(writer_, run, back_end_->salvage(recording));
        }
    }

    void replay_capture(const Recording& captured) {
        announce("Replaying");
        plan_.emplace(capture_.symbols, capture_.runs.back(), ReplayPlan::Source::this_process,
                      context_.device());
        replayer_.emplace(*plan_, captured.state);
        ValueComparison& values = capture_.replay_checks.emplace_back(capture_.main_run).values;
        compare_outputs(*replayer_, captured, values);
        if (!values.interruption.empty()) {
            return;
        }
        at_capture_ = {Replayer(*plan_, captured.state), *replayer_};
    }

    /// Comes after the verdict, which nothing that happens here can change.
    void measure() {
        const Replayer start = std::exchange(at_capture_, std::nullopt)->first;
        replayer_.reset();
        // Only a model that does the same in every call is known to write nothing that the journal lacks.
        const auto time_call = [&] {
            const ScopeExit stop([&] { watchdog_.allow(0); });
            watchdog_.allow(options().timeout_s);
            return program_.time_call();
        };
        try {
            back_end_->measure(start, capture_.verdict == Verdict::replayable ? time_call : TimeEagerCall());
        } catch (const std::exception& error) {
            spdlog::warn("the replay could not be timed: {}", error.what());
            capture_.replay_timing = {};
        }
    }

    void finish_retrace(Lockstep& lockstep, const Recording& retrace) {
        const int run = static_cast<int>(capture_.runs.size()) - 1;
        ReplayCheck check{run, lockstep.finish(retrace)};
        if (!check.values.ops.empty() &&
            diff_runs({&capture_, capture_.captured_run()}, {&capture_, run}).equal()) {
            measure_rounding(check.values, lockstep.start(), hooks_.on_progress);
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

    void conclude(SourceReader* source) {
        judge(capture_, failure_, source);
        add_source_excerpts(capture_);
        concluded_ = true;
    }

    void note_disaster(const Disaster& disaster) {
        failure_ = disaster.signal == 0 ? Failure{Failure::Kind::timeout}
                                        : Failure{Failure::Kind::crash, "", ::strsignal(disaster.signal)};
        failure_->stack = disaster.stack;
        if (in_progress_ != nullptr) {
            failure_->run = static_cast<int>(capture_.runs.size());
            // A GPU that hangs would hang whoever reads from it.
            capture_.on_gpu() ? add_lost_run(in_progress_->so_far()) : add_run(in_progress_->so_far());
            close_unfinished(capture_.runs.back());
        }
        conclude(nullptr);
    }

    [[noreturn]] void rescue(const Disaster& disaster) {
        // Held for good, so that a model which is merely slow records no more. A crash inside the
        // recorder leaves it locked, and then there is nothing whole to save.
        if (context_.mutex.try_lock_for(5s)) {
            if (concluded_) {
                spdlog::warn("the model or its replay {} while it was being timed, so there are no times",
                             disaster.signal == 0 ? "hung" : "crashed");
                capture_.replay_timing = {};
            } else {
                note_disaster(disaster);
            }
            writer_.commit(capture_);
            hooks_.on_rescued();
        }
        std::_Exit(EXIT_FAILURE);
    }

    Program& program_;
    const CheckHooks& hooks_;
    Capture capture_;
    CaptureWriter writer_;
    RecordingContext context_;
    Journal journal_;
    std::optional<ReplayPlan> plan_;
    /// Carries the replay's state from one retrace to the next.
    std::optional<Replayer> replayer_;
    /// The first replay, before its first op and after its last.
    std::optional<std::pair<Replayer, Replayer>> at_capture_;
    std::optional<Failure> failure_;
    bool concluded_ = false;
    const Recorder* in_progress_ = nullptr;
    Watchdog watchdog_;
    std::unique_ptr<BackEnd> back_end_;
};

}  // namespace

void check(Program& program, const CheckOptions& options, const Environment& environment,
           const std::filesystem::path& file, const CheckHooks& hooks) {
    CheckOptions settled = options;
    try {
        if (options.device != "cpu") {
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
