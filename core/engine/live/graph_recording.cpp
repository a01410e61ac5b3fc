#include "core/engine/live/graph_recording.h"

#include <unordered_set>

#include "core/analysis/run_edits.h"
#include "core/base/error.h"
#include "core/engine/compat/interception.h"
#include "core/engine/kernels/virtual_device.h"
#include "core/engine/live/device_watch.h"
#include "core/engine/values/generator_state.h"
#include "core/gpu/errors.h"
#include "core/rules/evaluate.h"
#include "core/trace/describe.h"

namespace graphstep {

GraphRecording::GraphRecording(Program& program, const CheckOptions& options, const Environment& environment)
    : program_(program), session_(options, environment, RecordingSession::Tensors::in_process_log) {
    // If there is no back end, this says so before any op of the program's would.
    session_.load(program);
    const bool is_virtual = session_.capture.options.emulated;
    // The virtual GPU waits where the op table says, so it cannot overrule the table.
    recorder_ = session_.new_recorder(RunKind::capture, program.prepare(0, RunKind::capture),
                                      {.watch = is_virtual ? nullptr : this,
                                       .keeps_values = false,
                                       .best_effort = true,
                                       .lists_generators = true});
    if (is_virtual) {
        VirtualGpu* const gpu = virtual_gpu();
        gpu->driver.defer_errors(gpu->current_stream(gpu_device.index()), [](const char* call) {
            // A wait inside an op's kernel has that op to show for it.
            if (Recorder* const recorder = Recorder::active()) {
                recorder->add_event(HostEventKind::read, call, {});
            }
        });
    }
    was_intercepting_ = is_intercepting();
    intercept_this_thread();
    recorder_->start();
}

void GraphRecording::after(OpId op) {
    Gpu& gpu = require_gpu();
    if (gpu.capture_state(gpu.current_stream()).status == CaptureState::Status::active) {
        session_.capture.gpu.captured_ops.push_back(op);
    }
}

void GraphRecording::stop() {
    if (!recorder_ || !recorder_->is_running()) {
        return;
    }
    if (std::this_thread::get_id() == thread_) {
        // Leaving a block such as inference_mode() puts the thread's dispatch keys back as they were on
        // entering.
        if (!is_intercepting()) {
            recorder_->add_event(HostEventKind::unrecorded_ops,
                                 "after the end of a block in which the capture began", {});
        }
        intercept_this_thread(was_intercepting_ && is_intercepting());
    }
    recorder_->stop();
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
        const Storage& storage = run.storages[run.tensors[id].storage];
        if (storage.origin == StorageOrigin::state && !storage.on_host &&
            std::ranges::count(inputs, storage.name.get()) > 0) {
            run.inputs.push_back({fmt::format("input.{}", run.inputs.size()), storage.name, id});
            run.storages.edit(run.tensors[id].storage).origin = StorageOrigin::input;
        }
    }
    return recording;
}

std::vector<UsedMemory> GraphRecording::used_memory(const Run& run, const std::vector<Memory>& living) const {
    const std::vector<bool> written = written_storages(run);
    std::vector<bool> met(run.storages.size());
    std::vector<UsedMemory> used;
    for (OpId id = 0; id < std::ssize(run.ops); ++id) {
        const Op& op = run.ops[id];
        for (const IdList* storages : {&op.reads, &op.writes}) {
            for (const StorageId storage : *storages) {
                const Storage& described = run.storages[storage];
                const bool is_input =
                    described.origin == StorageOrigin::state || described.origin == StorageOrigin::input;
                // A model's state that the graph updates is no output.
                const bool is_output =
                    storages == &op.writes || (described.origin == StorageOrigin::input && written[storage]);
                if (!met[storage] && living[storage].size() > 0 && !described.on_host &&
                    (is_input || is_output)) {
                    used.push_back(
                        {living[storage].as_bytes(),
                         {.name = described.name, .op = id, .is_input = is_input, .is_output = is_output},
                         session_.capture.symbols.frames_of(source_stack(run, op))});
                }
                met[storage] = true;
            }
        }
    }
    return used;
}

std::shared_ptr<CapturedGraph> GraphRecording::captured_graph(const Recording& recording,
                                                              const std::vector<Memory>& living) const {
    const Capture& capture = session_.capture;
    const auto graph =
        std::make_shared<CapturedGraph>(CapturedGraph{.symbols = capture.symbols,
                                                      .run = capture.main(),
                                                      .constants = {.objects = recording.state.objects},
                                                      .generators = recording.generators,
                                                      .is_emulated = capture.options.emulated,
                                                      .saves_tensors = capture.options.save_tensors});
    graph->addresses.resize(graph->run.storages.size());
    graph->constants.memory.resize(graph->run.storages.size());
    for (std::size_t id = 0; id < living.size(); ++id) {
        if (living[id].size() == 0) {
            continue;
        }
        const at::Tensor bytes = living[id].as_bytes();
        if (bytes.is_cuda()) {
            graph->addresses[id] = {living[id].borrowed(),
                                    DeviceWatch::current()->range_of(bytes).allocation};
        } else if (is_pinned(bytes)) {
            graph->addresses[id] = {living[id].borrowed(), DeviceWatch::current()->range_of(bytes).allocation,
                                    living[id].bytes.getWeakStorageImpl()};
        } else if (constexpr std::int64_t largest_constant = 1 << 20;
                   graph->run.storages[id].origin != StorageOrigin::created &&
                   bytes.numel() <= largest_constant) {
            graph->constants.memory[id] = living[id].clone();
        }
    }
    return graph;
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
    Capture& capture = session_.capture;
    capture.main_run = session_.add_run(recording.run);
    if (raised) {
        capture.failure = {.type = raised->type,
                           .message = raised->message,
                           .stack = raised->stack,
                           .run = capture.main_run,
                           .only_under_capture = true,
                           .cuda_error = capture_code_in(require_gpu(), raised->message)};
    }
    session_.evaluate(&program_);

    RecordedGraph graph{.memory = used_memory(recording.run, living), .findings = capture.findings};
    if (const Finding* refusal = capture_refusal(capture.findings)) {
        graph.refusal = *refusal;
    }
    try {
        if (!gpu_fault()) {
            session_.keep_state(capture.main_run, recording.state);
        }
        session_.save(file);
        if (!raised && !graph.refusal && DeviceWatch::current() != nullptr) {
            graph.captured = captured_graph(recording, living);
        }
    } catch (const InputError& error) {
        graph.save_problem = error.what();
    }
    return graph;
}

}  // namespace graphstep
