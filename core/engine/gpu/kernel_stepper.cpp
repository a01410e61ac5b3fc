#include "core/engine/gpu/kernel_stepper.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/engine/values/compare.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/generator_state.h"
#include "core/engine/values/names.h"

namespace graphstep {
namespace {

bool same_start(const RunState& left, const RunState& right) {
    return std::ranges::equal(left.memory, right.memory, {}, &Memory::address, &Memory::address) &&
           std::ranges::equal(left.generators, right.generators, same_state);
}

/// The first output that differs, and by how much.
std::optional<std::pair<std::size_t, Deviation>> first_difference(const std::vector<at::Tensor>& expected,
                                                                  const std::vector<at::Tensor>& actual) {
    for (std::size_t index = 0; index < expected.size(); ++index) {
        const Deviation found =
            expected[index].defined() ? deviation(expected[index], actual[index]) : Deviation();
        if (found.differing_elements > 0) {
            return std::pair(index, found);
        }
    }
    return std::nullopt;
}

}  // namespace

GraphReplay& KernelStepper::graph_for(const Replayer& start) {
    if (graph_ && graph_->can_load(start.state())) {
        return *graph_;
    }
    std::vector<StorageId> replaced;
    for (StorageId id = 0; id < std::ssize(start.state().memory); ++id) {
        if (start.state().memory[id].address() != open_.start().state().memory[id].address()) {
            replaced.push_back(id);
        }
    }
    start_.reset();
    const StreamAnalysis analysis(open_.capture(), gpu_streams(streams_));
    try {
        // Warming up runs the ops, so it takes the values that the model is known to have got through.
        return graph_.emplace(require_gpu(), open_.start(), analysis.graph, analysis.schedule, replaced);
    } catch (const std::runtime_error& error) {
        throw InputError("the ops cannot be captured into a CUDA graph: {}", error_summary(error));
    }
}

std::vector<at::Tensor> KernelStepper::outputs() {
    const DirectDispatch direct;
    std::vector<at::Tensor> values;
    for (const Port& port : graph_->run().outputs) {
        values.push_back(graph_->has_memory(port.tensor) ? graph_->value(port.tensor).clone() : at::Tensor());
    }
    return values;
}

void KernelStepper::check_stop(const RunState& start, KernelId nodes) {
    const auto count = static_cast<KernelId>(graph_->nodes().size());
    const auto launch_plainly = [&] {
        graph_->load(start);
        graph_->launch();
        return outputs();
    };
    if (!plain_) {
        plain_ = launch_plainly();
        repeatable_ = !first_difference(*plain_, launch_plainly());
    }
    graph_->load(start);
    graph_->launch(0, nodes);
    // A node's random numbers depend on where the generator stood when the launch began.
    graph_->load_generators(start.generators);
    graph_->launch(nodes, count);
    if (const auto difference = first_difference(*plain_, outputs())) {
        warning_ = fmt::format(
            "{}: {} differs in {}, by up to {:.3g}.",
            repeatable_ ? "Stopped here and resumed, the graph does not give what it gives unstopped"
                        : "This graph does not give the same bits twice, so a stop cannot be checked",
            graph_->run().outputs[difference->first].name,
            count_text(difference->second.differing_elements, "element"), difference->second.largest);
    }
}

GraphReplay& KernelStepper::run_to(const Replayer& start, KernelId nodes, bool verify) {
    GraphReplay& graph = graph_for(start);
    if (!start_ || !same_start(*start_, start.state())) {
        start_ = start.state();
        plain_.reset();
    } else if (stop_ == nodes) {
        return graph;
    }
    stop_ = no_id;
    warning_.clear();
    if (verify && nodes < std::ssize(graph.nodes())) {
        check_stop(*start_, nodes);
    }
    graph.load(*start_);
    graph.launch(0, nodes);
    stop_ = nodes;
    const auto unstoppable =
        std::count_if(graph.nodes().begin() + nodes, graph.nodes().end(), [](const CudaNode& node) {
            return !node.can_be_disabled() && node.kind != CudaNodeKind::empty &&
                   node.kind != CudaNodeKind::event;
        });
    if (unstoppable > 0) {
        warning_ += fmt::format("{}{} run too, since only kernels, copies and fills can be disabled.",
                                warning_.empty() ? "" : " ",
                                count_text(unstoppable, "later node has", "later nodes have"));
    }
    return graph;
}

}  // namespace graphstep
