#pragma once

#include "core/engine/live/captured_graph.h"

namespace graphstep {

/// Measures what each replay of a graph leaves, without making the host wait.
class OutputMeter {
public:
    /// `graph` must outlive it.
    explicit OutputMeter(const CapturedGraph& graph);

    /// `plotted_outputs`, and then the graph's other floating-point results, gradients and state.
    const std::vector<Port>& ports() const { return ports_; }
    std::size_t plotted() const { return plotted_; }

    /// After a replay on the current stream. The work goes to `own_stream`, so that its temporaries never
    /// take the blocks that the program's tensors would have got.
    void launch(StreamHandle own_stream);
    /// Null if the figures are there already.
    const EventHandle& done() const { return done_; }
    /// By port, once `done`. Past the plotted ones, they only show whether there is a NaN or an infinity.
    const std::vector<OutputFigures>& read();

private:
    void measure_on_host();
    at::Tensor measure_on_device();

    const CapturedGraph& graph_;
    std::vector<Port> ports_;
    std::size_t plotted_ = 0;
    /// By port. Undefined for one that PyTorch cannot reduce.
    std::vector<at::Tensor> values_;
    std::vector<OutputFigures> figures_;

    /// What each number in `pinned_` is.
    struct Slot {
        enum class Kind { minimum, maximum, nans, magnitude };
        std::size_t port;
        Kind kind;
    };
    std::vector<Slot> slots_;
    std::shared_ptr<void> pinned_;
    EventHandle done_;
};

}  // namespace graphstep
