#include "core/engine/check/gpu_back_end.h"

#include "core/base/scope_exit.h"
#include "core/engine/compare/output_error.h"
#include "core/engine/gpu/gpu_timing.h"
#include "core/engine/gpu/grad_accumulators.h"
#include "core/engine/gpu/model_capture.h"
#include "core/engine/gpu/output_noise.h"
#include "core/engine/values/generator_state.h"
#include "core/engine/values/names.h"
#include "core/gpu/errors.h"
#include "core/rules/gpu_rules.h"

namespace graphstep {
namespace {

/// Rounding can tip an element over a threshold in one launch and not in the next. A fault shows in all.
constexpr int most_launch_series = 3;

/// A graph as a trial sees it.
struct TrialGraph {
    std::vector<at::Tensor> inputs;
    std::map<std::string, at::Tensor> outputs;
    std::function<void(const EagerCall&)> launch;
    /// Puts its state back to before the captured call.
    std::function<void()> rewind;
};

bool copy_inputs(const std::vector<at::Tensor>& buffers, const EagerCall& call) {
    const auto alike = [](const at::Tensor& buffer, const at::Tensor& values) {
        return is_opaque(buffer) || (buffer.sizes() == values.sizes() && buffer.dtype() == values.dtype());
    };
    if (!std::ranges::equal(buffers, call.inputs, alike)) {
        return false;
    }
    for (std::size_t index = 0; index < buffers.size(); ++index) {
        if (!is_opaque(buffers[index])) {
            copy_values(buffers[index], call.inputs[index]);
        }
    }
    return true;
}

class GpuBackEnd : public BackEnd, OpWatch {
public:
    GpuBackEnd(Gpu& gpu, const CheckContext& site)
        : BackEnd(site), gpu_(gpu), stream_(gpu, 1), on_stream_(gpu, stream_.origin()) {
        gpu.synchronize();
        accumulators_.move_to_current_stream(site.program.state());
    }

    OpWatch* watch() override { return this; }

    // The user's function for the inputs may seed the generators, which the model itself does not.
    std::vector<NamedTensor> prepare_call(int run, RunKind kind) override {
        std::vector<NamedTensor> inputs;
        keeping_rnn_dropout_state(default_generator(gpu_device),
                                  [&] { inputs = BackEnd::prepare_call(run, kind); });
        return inputs;
    }

    void before_call(const std::vector<NamedTensor>& inputs) override {
        accumulators_.move_to_current_stream(inputs);
        EagerCall& call = calls_.emplace_back();
        for (const NamedTensor& input : inputs) {
            call.input_memory.push_back(Memory::of(input.tensor).clone(host_device));
        }
    }

    void after_call(const Recording& recording) override {
        const Run& run = recording.run;
        EagerCall& call = calls_.back();
        for (std::size_t index = 0; index < run.inputs.size(); ++index) {
            call.inputs.push_back(view_of(call.input_memory[index], run.tensors[run.inputs[index].tensor]));
        }
        for (std::size_t index = 0; index < run.outputs.size(); ++index) {
            call.outputs.emplace_back(run.outputs[index].name, clone_on_host(recording.outputs[index]));
        }
        call.generators.generators = recording.undo_log.generators;
        call.generator_states = recording.state.generators;
        if (run.kind == RunKind::capture) {
            rewind_ = recording.undo_log;
        }
    }

    RunState state_after_fault(const Recording& recording) const override {
        const Run& run = recording.run;
        RunState state{std::vector<Memory>(run.storages.size()), recording.state.generators};
        for (std::size_t index = 0; run.kind != RunKind::warm_up && index < run.inputs.size(); ++index) {
            state.memory[run.tensors[run.inputs[index].tensor].storage] = calls_.back().input_memory[index];
        }
        return state;
    }

    void try_graphs(const Replayer& start) override {
        GpuReport report{.moved_accumulators = accumulators_.names()};
        noise_.emplace(site_.capture, start, calls_);
        const ScopeExit forget_start([&] { noise_.reset(); });
        noting_faults(report, [&] {
            attempt(report, Execution::model_graph, [&](GraphTrial& trial) { try_model(report, trial); });
            if (!report.trials.front().captured()) {
                return;
            }
            const StreamAnalysis analysis(site_.capture, gpu_streams(site_.capture.options.streams));
            attempt(report, Execution::one_stream, [&](GraphTrial& trial) {
                try_ops(one_stream_.emplace(gpu_, start, analysis.graph, analysis.schedule_for(1)), start,
                        trial);
                report.nodes = one_stream_->nodes();
            });
            if (one_stream_ && analysis.schedule.streams > 1) {
                stream_of_ = analysis.schedule.stream_of;
                attempt(report, Execution::many_streams, [&](GraphTrial& trial) {
                    try_ops(many_streams_.emplace(gpu_, start, analysis.graph, analysis.schedule), start,
                            trial);
                });
            }
        });
        const std::scoped_lock lock(site_.session.context.mutex);
        site_.capture.gpu = std::move(report);
    }

    void measure(const Replayer& start, const TimeEagerCall& eager) override {
        if (!one_stream_) {
            return;
        }
        // Left to run on, a model with a cache would index past its end, which ruins a GPU.
        const ExecutionsToTime executions{*one_stream_, many_streams_ ? &*many_streams_ : nullptr,
                                          start.state(), eager, [&] { rewind_.undo(); }};
        ReplayTiming timing = time_launches(gpu_, executions, site_.progress);
        GpuReport report = site_.capture.gpu;
        profile_launches(gpu_, executions, site_.session, report, timing, site_.progress);
        if (many_streams_) {
            timing.threaded.stream_of = stream_of_;
            timing.threaded.equals_serial =
                graph_agreement(site_.capture, *report.trial(Execution::many_streams)).kind !=
                ValueVerdict::Kind::real;
        }
        const std::scoped_lock lock(site_.session.context.mutex);
        site_.capture.gpu = std::move(report);
        site_.capture.replay_timing = std::move(timing);
    }

private:
    // Waiting after each op gives it its true time, and an error the op that caused it.
    void before(OpId /*op*/) override {}
    void after(OpId /*op*/) override { gpu_.synchronize(); }

    void noting_faults(GpuReport& report, const std::function<void()>& action) {
        try {
            action();
        } catch (const GpuError& error) {
            report.fault = {error.code, error.what(), execution_, run_};
        }
    }

    /// Adds a trial. Only a sticky error gets out.
    void attempt(GpuReport& report, Execution execution, const std::function<void(GraphTrial&)>& action) {
        site_.progress(execution == Execution::model_graph ? "Capturing the model on the GPU"
                                                           : "Capturing its ops into a graph",
                       1);
        const ScopeExit stop([&] { site_.watchdog.allow(0); });
        site_.watchdog.allow(site_.capture.options.timeout_s);
        execution_ = execution;
        run_ = site_.capture.captured_run();
        GraphTrial trial{execution};
        try {
            action(trial);
        } catch (const std::exception& error) {
            const auto* failed = dynamic_cast<const ReplayError*>(&error);
            trial = {.execution = execution,
                     .error = error_summary(error),
                     .error_code = capture_code_in(gpu_, error.what()),
                     .error_place = {.op = failed != nullptr ? failed->op : no_id}};
            (execution == Execution::many_streams ? many_streams_ : one_stream_).reset();
        }
        if (const std::optional<GpuError> fault = sticky_error(gpu_)) {
            throw GpuError(*fault);
        }
        report.trials.push_back(std::move(trial));
    }

    void try_model(GpuReport& report, GraphTrial& trial) {
        const std::vector<NamedTensor> inputs = prepare_call(site_.capture.captured_run(), RunKind::capture);
        rewind_.undo();
        std::unique_ptr<CudaGraph> empty = gpu_.new_graph();
        for (const auto& [generator, state] : rewind_.generators) {
            if (generator.device().is_cuda() && generator != default_generator(gpu_device)) {
                empty->add_generator(generator);
            }
        }
        // A check fails where torch.cuda.graph would, but `prepare` shares its process with the user's
        // threads.
        empty->leaves_other_threads_alone = site_.capture.options.made_by != RecordingSource::check;
        ModelCapture own = capture_model(gpu_, std::move(empty), site_.program, site_.session, inputs);
        trial = std::move(own.trial);
        report.uncaptured_ops = std::move(own.uncaptured_ops);
        report.unrecorded = std::move(own.unrecorded);
        report.races = std::move(own.races);
        report.captured_ops = std::move(own.captured_ops);
        if (own.graph) {
            TrialGraph graph{{}, std::move(own.outputs), [&](const EagerCall& call) {
                                 call.generators.undo();
                                 own.graph->launch();
                                 gpu_.synchronize();
                             }};
            std::ranges::transform(inputs, std::back_inserter(graph.inputs), &NamedTensor::tensor);
            // Whatever did not go into the graph has run, and may have written the model's state.
            graph.rewind = [&] { rewind_.undo(); };
            compare_allowing_for_noise(graph, trial);
            copy_inputs(graph.inputs, calls_.front());
        }
    }

    void try_ops(GraphReplay& replay, const Replayer& start, GraphTrial& trial) {
        trial.streams = replay.streams();
        trial.nodes = static_cast<int>(replay.nodes().size());
        TrialGraph graph{.launch = [&](const EagerCall& call) {
            replay.load_generators(call.generator_states);
            replay.launch();
        }};
        for (const Port& port : replay.run().inputs) {
            graph.inputs.push_back(replay.value(port.tensor));
        }
        for (const Port& port : replay.run().outputs) {
            if (replay.has_memory(port.tensor)) {
                graph.outputs.emplace(port.name, replay.value(port.tensor));
            }
        }
        graph.rewind = [&] { replay.load(start.state()); };
        compare_allowing_for_noise(graph, trial);
    }

    void compare_allowing_for_noise(const TrialGraph& graph, GraphTrial& trial) {
        for (int series = 0; series < most_launch_series; ++series) {
            graph.rewind();
            trial.replays.clear();
            compare_replays_with_calls(graph, trial);
            noise_->add_to(trial);
            const GraphAgreement agreement = graph_agreement(site_.capture, trial);
            if (agreement.kind != ValueVerdict::Kind::real || agreement.output->noise <= 0) {
                return;
            }
        }
    }

    void compare_replays_with_calls(const TrialGraph& graph, GraphTrial& trial) {
        for (const EagerCall& call : calls_) {
            if (!copy_inputs(graph.inputs, call)) {
                return;
            }
            run_ = site_.capture.captured_run() + static_cast<int>(trial.replays.size());
            graph.launch(call);
            ValueComparison& values = trial.replays.emplace_back();
            for (const auto& [name, expected] : call.outputs) {
                if (const auto found = graph.outputs.find(name); found != graph.outputs.end()) {
                    compare_output(name, expected, found->second, values);
                }
            }
        }
    }

    Gpu& gpu_;
    StreamLease stream_;
    StreamScope on_stream_;
    MovedGradAccumulators accumulators_;
    std::vector<EagerCall> calls_;
    std::optional<OutputNoise> noise_;
    /// Puts the model's memory back to before the captured call.
    UndoLog rewind_;
    std::optional<GraphReplay> one_stream_;
    std::optional<GraphReplay> many_streams_;
    std::vector<int> stream_of_;
    /// What is on the GPU now, in case it faults.
    Execution execution_ = Execution::eager;
    int run_ = no_id;
};

}  // namespace

std::unique_ptr<BackEnd> make_gpu_back_end(Gpu& gpu, const CheckContext& site) {
    return std::make_unique<GpuBackEnd>(gpu, site);
}

}  // namespace graphstep
