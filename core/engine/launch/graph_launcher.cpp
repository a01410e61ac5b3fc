#include "core/analysis/run_edits.h"
#include "core/engine/distributed/collective_ops.h"
#include "core/engine/gpu/graph_replay.h"
#include "core/engine/launch/launcher.h"

namespace graphstep {
namespace {

class GraphLauncher : public Launcher {
public:
    GraphLauncher(const Replayer& start, const StreamAnalysis& analysis)
        : plan_(start.plan()),
          written_(written_storages(plan_.run())),
          replay_(require_gpu(), start, analysis.graph, analysis.schedule, {},
                  GraphReplay::Writes::in_place) {}

    std::vector<at::Tensor> launch(std::vector<at::Tensor> inputs, std::size_t kept) override {
        const Run& run = plan_.run();
        // Callers on different streams share the buffers.
        Gpu& gpu = require_gpu();
        if (const std::optional<StreamHandle> earlier = std::exchange(last_stream_, gpu.current_stream());
            earlier && earlier != last_stream_) {
            gpu.wait(*last_stream_, gpu.record(*earlier));
        }
        std::vector<std::pair<at::Tensor, at::Tensor>> write_backs;
        for (std::size_t port = 0; port < inputs.size(); ++port) {
            const at::Tensor buffer = replay_.value(run.inputs[port].tensor);
            if (is_opaque(buffer) || is_opaque(inputs[port]) ||
                buffer.const_data_ptr() != inputs[port].const_data_ptr()) {
                copy_values(buffer, inputs[port]);
                if (written_[run.tensors[run.inputs[port].tensor].storage]) {
                    write_backs.emplace_back(inputs[port], buffer);
                }
            }
        }
        replay_.graph().launch();
        for (const auto& [input, buffer] : write_backs) {
            copy_values(input, buffer);
        }
        return output_tensors(plan_, [&](std::size_t port, StorageId storage) {
            const bool copied = port < kept && run.storages[storage].origin != StorageOrigin::state;
            return copied ? fixed_memory(storage).clone() : fixed_memory(storage);
        });
    }

    Memory fixed_memory(StorageId storage) const override { return replay_.memory(storage); }

private:
    const ReplayPlan& plan_;
    std::vector<bool> written_;
    GraphReplay replay_;
    std::optional<StreamHandle> last_stream_;
};

}  // namespace

std::unique_ptr<Launcher> make_graph_launcher(const ReplayPlan& plan, LiveState state, int streams) {
    Replayer start(plan, std::move(state.values));
    for (at::Generator& generator : state.generators) {
        start.graph_generators.push_back(generator.device().is_cuda() ? std::move(generator)
                                                                      : at::Generator());
    }
    const Capture scheduled{.symbols = plan.symbols(), .runs = {plan.run()}, .main_run = 0};
    const Communicating communicating;
    return std::make_unique<GraphLauncher>(start, StreamAnalysis(scheduled, gpu_streams(streams)));
}

}  // namespace graphstep
