#include "core/protocol/fault_search.h"

#include <bit>

#include "core/base/error.h"
#include "core/trace/kernel_text.h"

namespace graphstep {
namespace {

class Launcher {
public:
    Launcher(const EngineClient::Options& options, const SuspectLaunch& launch,
             const std::function<bool()>& cancelled)
        : options_(options), launch_(launch), cancelled_(cancelled) {}

    /// Nothing if the engine lost the GPU over it. Any other failure throws `InputError`.
    template <typename Request>
    std::optional<typename Request::Result> ask(const Request& request) {
        if (!engine_) {
            engine_.emplace(options_);
            result_of(engine_->call(OpenRequest{launch_.file, launch_.imports}, {}, cancelled_));
        }
        const auto answer = engine_->call(InScenario<Request>{request, launch_.scenario}, {}, cancelled_);
        if (answer.details.gpu_fault) {
            engine_.reset();
            return std::nullopt;
        }
        return result_of(answer);
    }

private:
    template <typename Request>
    static Request::Result result_of(const Answer<Request>& answer) {
        return answer.is_done() ? answer.result : throw InputError("{}", answer.error);
    }

    const EngineClient::Options& options_;
    const SuspectLaunch& launch_;
    const std::function<bool()>& cancelled_;
    std::optional<EngineClient> engine_;
};

}  // namespace

int shortest_faulting_prefix(int count, const std::function<bool(int nodes)>& faults) {
    int passes = 0;
    while (passes + 1 < count) {
        const int middle = passes + (count - passes) / 2;
        (faults(middle) ? count : passes) = middle;
    }
    return count;
}

FaultingNode find_faulting_node(const EngineClient::Options& engines, const SuspectLaunch& launch,
                                const EngineClient::OnProgress& on_progress,
                                const std::function<bool()>& cancelled) {
    const auto report = [&](double fraction) {
        if (on_progress) {
            on_progress({"Looking for the kernel that faults", fraction});
        }
    };
    try {
        report(0);
        Launcher launcher(engines, launch, cancelled);
        const std::optional<GraphNodes> listed = launcher.ask(NodesRequest{launch.replay, launch.streams});
        if (!listed) {
            return {.problem = "the GPU faults before the graph can be launched"};
        }
        const std::vector<CudaNode>& nodes = listed->nodes;
        const int most_launches = static_cast<int>(std::bit_width(nodes.size())) + 1;
        int launches = 0;
        const auto faults = [&](int count) {
            report(static_cast<double>(launches++) / most_launches);
            return !launcher.ask(LaunchRequest{launch.replay, launch.streams, count});
        };
        if (nodes.empty() || !faults(static_cast<int>(nodes.size()))) {
            return {.problem = "the graph did not fault when a new process launched it"};
        }
        const KernelId id = shortest_faulting_prefix(static_cast<int>(nodes.size()), faults) - 1;
        return {id, nodes[id]};
    } catch (const InputError& error) {
        return {.problem = error.what()};
    }
}

std::string fault_text(const Capture& capture, const FaultingNode& found) {
    return found.id == no_id ? fmt::format("The faulting node was not found: {}.", found.problem)
                             : fmt::format("The fault is in {}.",
                                           node_text(capture.symbols, capture.main(), found.id, found.node));
}

}  // namespace graphstep
