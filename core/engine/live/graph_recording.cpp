#include "core/engine/live/graph_recording.h"

#include <unordered_set>

#include "core/analysis/rules/judge.h"
#include "core/analysis/run_edits.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/engine/kernels/virtual_device.h"
#include "core/engine/replay/stored_state.h"
#include "core/engine/values/generator_state.h"
#include "core/engine/values/settings.h"
#include "core/gpu/errors.h"
#include "core/io/source_excerpts.h"
#include "core/trace/describe.h"

namespace graphstep {

GraphRecording::GraphRecording(Program& program, const CheckOptions& options, const Environment& environment)
    : program_(program),
      capture_{.options = options, .environment = environment},
      context_(capture_.symbols) {
    program.load(options, context_);
    capture_.environment.job = program.membership();
    note_settings(capture_.environment);
    // If there is no back end, this says so before any op of the program's would.
    note_gpu(capture_);
    // The virtual GPU waits where the op table says, so it cannot overrule the table.
    recorder_.emplace(context_, RunKind::capture, program.prepare(0, RunKind::capture),
                      RecorderOptions{.watch = capture_.options.emulated ? nullptr : this,
                                      .keeps_values = false,
                                      .bystander = true,
                                      .lists_generators = true});
    if (capture_.options.emulated) {
        VirtualGpu* const gpu = virtual_gpu();
        gpu->driver.defer_errors(gpu->current_stream(gpu_device.index()), [](const char* call) {
            // A wait inside an op's kernel has that op to show for it.
            if (Recorder* const recorder = Recorder::active()) {
                recorder->add_event(HostEventKind::read, call, {});
            }
        });
    }
    recorder_->start();
}

void GraphRecording::after(OpId op) {
    Gpu& gpu = require_gpu();
    if (gpu.capture_state(gpu.current_stream()).status == CaptureState::Status::active) {
        capture_.gpu.captured_ops.push_back(op);
    }
}

void GraphRecording::stop() {
    if (recorder_) {
        recorder_->stop();
    }
}

Recording GraphRecording::take_recording(const std::vector<Memory>& living,
                                         const std::vector<std::string>& inputs) {
    std::unordered_set<const void*> made;
    for (std::size_t id = 0; id < living.size(); ++id) {
        if (living[id].exists() && recorder_->so_far().run.storages[id].origin == StorageOrigin::created) {
            made.insert(living[id].address());
        }
    }
    const std::vector<NamedTensor> state = program_.state();
    std::vector<NamedTensor> outputs;
    std::ranges::copy_if(state, std::back_inserter(outputs), [&](const NamedTensor& held) {
        return made.contains(Memory::of(held.tensor).address()) && !held.name.ends_with(".grad");
    });
    Recording recording = std::move(*recorder_).finish(true, outputs, state);
    recorder_.reset();
    // A capture draws nothing, so the first replay would begin with the states as they are now.
    for (std::size_t entry = 0; entry < recording.generators.size(); ++entry) {
        at::Tensor& start = recording.state.generators[entry];
        start = start.defined() ? start : state_of(recording.generators[entry]);
    }

    Run& run = recording.run;
    for (TensorId id = 0; id < std::ssize(run.tensors); ++id) {
        Storage& storage = run.storages[run.tensors[id].storage];
        if (storage.origin == StorageOrigin::state && !storage.on_host &&
            std::ranges::count(inputs, storage.name) > 0) {
            storage.origin = StorageOrigin::input;
            run.inputs.push_back({fmt::format("input.{}", run.inputs.size()), storage.name, id});
        }
    }
    return recording;
}

void GraphRecording::list_memory(const Recording& recording, const std::vector<Memory>& living,
                                 RecordedGraph& graph) const {
    const Run& run = recording.run;
    const std::vector<bool> written = written_storages(run);
    std::vector<bool> met(run.storages.size());
    for (OpId id = 0; id < std::ssize(run.ops); ++id) {
        const Op& op = run.ops[id];
        for (const std::vector<StorageId>* storages : {&op.reads, &op.writes}) {
            for (const StorageId storage : *storages) {
                const Storage& described = run.storages[storage];
                if (!met[storage] && living[storage].size() > 0 && !described.on_host) {
                    if (described.origin == StorageOrigin::state ||
                        described.origin == StorageOrigin::input) {
                        graph.operands.push_back({living[storage].as_bytes(), described.name, id,
                                                  capture_.symbols.frames_of(source_stack(run, op))});
                    }
                    if (storages == &op.writes ||
                        (described.origin == StorageOrigin::input && written[storage])) {
                        graph.outputs.push_back(living[storage].as_bytes());
                    }
                }
                met[storage] = true;
            }
        }
    }
}

RecordedGraph GraphRecording::finish(const std::optional<Raised>& raised,
                                     const std::vector<std::string>& inputs,
                                     const std::filesystem::path& file) {
    stop();
    if (!recorder_->refusal().empty()) {
        throw InputError("{}", recorder_->refusal());
    }
    const std::vector<Memory> living = recorder_->living_memory();
    // The rules have something to say of the ops up to an exception too.
    const Recording recording = take_recording(living, inputs);
    capture_.runs.push_back(recording.run);
    capture_.main_run = 0;
    judge(capture_, std::nullopt, &program_);

    RecordedGraph graph;
    // CUDA accepts a capture whose only fault is that it replays wrongly.
    const auto refusal = std::ranges::find_if(capture_.findings, [](const Finding& finding) {
        return finding.severity == Severity::error && finding.rule != "numeric-mismatch" &&
               finding.rule != "frozen-value";
    });
    if (refusal != capture_.findings.end()) {
        graph.refusal = *refusal;
    }
    // The exception is mostly how CUDA told of that refusal.
    if (raised && !graph.refusal) {
        judge(capture_,
              Failure{Failure::Kind::exception, raised->type, raised->message, raised->stack, 0, true},
              &program_);
        if (const int code = capture_code_in(require_gpu(), raised->message);
            code != 0 && capture_.findings.front().rule == "exception") {
            const ErrorAdvice advice = capture_advice(code);
            Finding& finding = capture_.findings.front();
            std::tie(finding.rule, finding.fix) = std::tie(advice.rule, advice.fix);
            finding.message = fmt::format("{} The capture fails with: {}", advice.cause,
                                          split(raised->message, "\n").front());
        }
    }
    add_source_excerpts(capture_);
    list_memory(recording, living, graph);
    const bool has_values = !gpu_fault();
    graph.findings = capture_.findings;
    try {
        save_capture(file, capture_,
                     has_values ? std::map{std::pair{0, recording.state}} : std::map<int, RunState>());
    } catch (const InputError& error) {
        graph.save_problem = error.what();
    }
    return graph;
}

}  // namespace graphstep
