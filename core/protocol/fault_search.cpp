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
    std::optional<Json> ask(const std::string& kind, int nodes = 0) {
        if (!engine_) {
            engine_.emplace(options_);
            require(engine_->call("open", {{"file", launch_.file}, {"imports", launch_.imports}}, {},
                                  cancelled_));
        }
        const Reply reply = engine_->call(kind,
                                          {{"scenario", launch_.scenario},
                                           {"replay", launch_.replay},
                                           {"streams", launch_.streams},
                                           {"nodes", nodes}},
                                          {}, cancelled_);
        if (lost_the_gpu(reply)) {
            engine_.reset();
            return std::nullopt;
        }
        require(reply);
        return reply.message.body;
    }

private:
    static void require(const Reply& reply) {
        if (reply.status != Reply::Status::done) {
            throw InputError("{}", reply.error);
        }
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
        const std::optional<Json> listed = launcher.ask("nodes");
        if (!listed) {
            return {.problem = "the GPU faults before the graph can be launched"};
        }
        const auto nodes = listed->at("nodes").get<std::vector<CudaNode>>();
        const int most_launches = static_cast<int>(std::bit_width(nodes.size())) + 1;
        int launches = 0;
        const auto faults = [&](int count) {
            report(static_cast<double>(launches++) / most_launches);
            return !launcher.ask("launch", count);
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

bool lost_the_gpu(const Reply& reply) {
    return reply.message.body.is_object() && reply.message.body.contains("gpu_fault");
}

std::string fault_text(const Capture& capture, const FaultingNode& found) {
    return found.id == no_id ? fmt::format("The faulting node was not found: {}.", found.problem)
                             : fmt::format("The fault is in {}.",
                                           node_text(capture.symbols, capture.main(), found.id, found.node));
}

}  // namespace graphstep
