#include "core/engine/gpu/output_noise.h"

#include "core/engine/values/compare.h"
#include "core/rules/gpu_rules.h"

namespace graphstep {
namespace {

constexpr int most_noise_samples = 16;
constexpr int quiet_noise_samples = 3;

}  // namespace

OutputNoise::OutputNoise(const Capture& capture, const Replayer& start, const std::vector<EagerCall>& calls)
    : capture_(capture),
      start_(start),
      calls_(calls),
      measurable_(
          replays_differ_by_rounding_at_most(capture) &&
          std::ranges::count(start.plan().run().storages, StorageOrigin::received, &Storage::origin) == 0) {}

void OutputNoise::add_to(GraphTrial& trial) {
    while (true) {
        for (ValueComparison& replay : trial.replays) {
            for (OutputError& output : replay.outputs) {
                const auto found = largest_.find(output.name);
                output.noise = found != largest_.end() ? found->second : not_measured;
            }
        }
        if (!measurable_ || graph_agreement(capture_, trial).kind != ValueVerdict::Kind::real ||
            samples_ >= (largest_.empty() ? quiet_noise_samples : most_noise_samples)) {
            return;
        }
        replay_the_calls();
        ++samples_;
    }
}

void OutputNoise::replay_the_calls() {
    const Run& run = start_.plan().run();
    Replayer replayer = start_;
    for (const EagerCall& call : calls_) {
        replayer.restart();
        for (std::size_t port = 0; port < run.inputs.size(); ++port) {
            replayer.set_value(run.inputs[port].tensor, call.inputs[port]);
        }
        std::vector<at::Tensor>& generators = replayer.state().generators;
        std::copy_n(call.generator_states.begin(), std::min(generators.size(), call.generator_states.size()),
                    generators.begin());
        replayer.run_to(static_cast<OpId>(run.ops.size()));
        for (const auto& [name, expected] : call.outputs) {
            const auto port = std::ranges::find(run.outputs, name, &Port::name);
            if (port == run.outputs.end() || !replayer.has_value(port->tensor)) {
                continue;
            }
            if (const double distance = deviation(expected, replayer.value(port->tensor)).largest;
                distance > 0) {
                largest_[name] = std::max(largest_[name], distance);
            }
        }
    }
}

}  // namespace graphstep
